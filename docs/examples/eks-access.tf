# Lets a repository's workflows read an EKS cluster, with no stored secret. The account needs GitHub's OIDC provider,
# and the cluster the authentication mode API or API_AND_CONFIG_MAP. Apply rbac.yaml too. Then set the repository's
# variables ROLLCALL_ROLE_ARN, AWS_REGION and EKS_CLUSTER.

variable "cluster" {
  description = "The EKS cluster's name"
  type        = string
}

variable "subjects" {
  description = <<-TEXT
    The workflows that may sign in, as the sub claim of their OIDC tokens has them, such as
    repo:acme/infra:ref:refs/heads/main. preview.yml also needs repo:acme/infra:pull_request and, with a
    merge queue, repo:acme/infra:ref:refs/heads/gh-readonly-queue/*. Those let anyone who can push a
    branch read the releases' Secrets. A repository that was created or renamed since 15 July 2026
    has its IDs in the claim, as in repo:acme@123/infra@456:pull_request.
  TEXT
  type        = list(string)
}

data "aws_iam_openid_connect_provider" "github" {
  url = "https://token.actions.githubusercontent.com"
}

data "aws_eks_cluster" "this" {
  name = var.cluster
}

resource "aws_iam_role" "rollcall" {
  name = "rollcall-${var.cluster}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = data.aws_iam_openid_connect_provider.github.arn }
      Condition = {
        StringEquals = { "token.actions.githubusercontent.com:aud" = "sts.amazonaws.com" }
        StringLike   = { "token.actions.githubusercontent.com:sub" = var.subjects }
      }
    }]
  })
}

# This is for `aws eks update-kubeconfig`. If state is in S3, also allow s3:GetObject on it.
resource "aws_iam_role_policy" "rollcall" {
  role = aws_iam_role.rollcall.name
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "eks:DescribeCluster", Resource = data.aws_eks_cluster.this.arn }]
  })
}

resource "aws_eks_access_entry" "rollcall" {
  cluster_name      = var.cluster
  principal_arn     = aws_iam_role.rollcall.arn
  kubernetes_groups = ["rollcall"]
}

output "rollcall_role_arn" {
  value = aws_iam_role.rollcall.arn
}
