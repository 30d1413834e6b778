# older name: kubernetes_persistent_volume
resource "kubernetes_persistent_volume_v1" "rich" {
  metadata {
    name        = "$NS-rich"
    labels      = { team = "core", "app.kubernetes.io/name" = "rich", rank = 1 }
    annotations = { "example.test/note" = "kept", "example.kubernetes.io/flag" = true }
  }
  spec {
    access_modes                     = ["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany"]
    capacity                         = { storage = "2048Mi" }
    mount_options                    = ["ro", "soft", "noatime"]
    persistent_volume_reclaim_policy = "Delete"
    storage_class_name               = "slow"
    volume_mode                      = "Block"
    claim_ref {
      name = "absent"
    }
    node_affinity {
      required {
        node_selector_term {
          match_expressions {
            key      = "tier"
            operator = "NotIn"
            values   = ["web", "db", "cache", "batch"]
          }
        }
      }
    }
    persistent_volume_source {
      csi {
        driver            = "csi.example.test"
        volume_handle     = "one"
        fs_type           = "ext4"
        read_only         = true
        volume_attributes = { a = "b" }
        controller_expand_secret_ref {
          name      = "csi"
          namespace = "$NS"
        }
        controller_publish_secret_ref {
          name      = "csi"
          namespace = "$NS"
        }
        node_publish_secret_ref {
          name      = "csi"
          namespace = "$NS"
        }
        node_stage_secret_ref {
          name      = "csi"
          namespace = "$NS"
        }
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "minimal" {
  metadata {
    name = "$NS-minimal"
  }
  spec {
    access_modes = ["ReadWriteOnce"]
    capacity     = { storage = "1Gi" }
    persistent_volume_source {
      host_path {
        path = "/data"
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "standard" {
  metadata {
    name = "$NS-standard"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "standard"
    persistent_volume_source {
      host_path {
        path = "/standard"
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "bound" {
  metadata {
    name = "$NS-bound"
  }
  spec {
    access_modes       = ["ReadWriteOnce", "ReadOnlyMany"]
    capacity           = { storage = "2Gi" }
    storage_class_name = "fast"
    persistent_volume_source {
      nfs {
        server = "nfs.example.test"
        path   = "/export"
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "glusterfs" {
  metadata {
    name = "$NS-glusterfs"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "unused"
    persistent_volume_source {
      glusterfs {
        endpoints_name = "gluster"
        path           = "vol"
        read_only      = true
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "rbd" {
  metadata {
    name = "$NS-rbd"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "unused"
    persistent_volume_source {
      rbd {
        ceph_monitors = ["127.0.0.1:6789", "127.0.0.2:6789", "127.0.0.3:6789"]
        rbd_image     = "image"
        fs_type       = "ext4"
        read_only     = true
        secret_ref {
          name = "ceph"
        }
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "iscsi" {
  metadata {
    name = "$NS-iscsi"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "unused"
    persistent_volume_source {
      iscsi {
        iqn           = "iqn.2001-04.test.example:disk1"
        target_portal = "127.0.0.1:3260"
        lun           = 1
        fs_type       = "ext4"
        read_only     = true
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "flex_volume" {
  metadata {
    name = "$NS-flex-volume"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "unused"
    persistent_volume_source {
      flex_volume {
        driver    = "example.test/flex"
        fs_type   = "ext4"
        options   = { a = "b" }
        read_only = true
        secret_ref {
          name = "flex"
        }
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "azure_disk" {
  metadata {
    name = "$NS-azure-disk"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "unused"
    persistent_volume_source {
      azure_disk {
        caching_mode  = "None"
        data_disk_uri = "https://disks.example.test/d"
        disk_name     = "d"
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "azure_file" {
  metadata {
    name = "$NS-azure-file"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "unused"
    persistent_volume_source {
      azure_file {
        secret_name      = "azure"
        share_name       = "share"
        read_only        = true
        secret_namespace = "$NS"
      }
    }
  }
}

resource "kubernetes_persistent_volume_v1" "ceph_fs" {
  metadata {
    name = "$NS-ceph-fs"
  }
  spec {
    access_modes       = ["ReadWriteOnce"]
    capacity           = { storage = "1Gi" }
    storage_class_name = "unused"
    persistent_volume_source {
      ceph_fs {
        monitors    = ["127.0.0.1:6789", "127.0.0.2:6789", "127.0.0.3:6789"]
        path        = "/a"
        user        = "u"
        secret_file = "/key"
        read_only   = true
        secret_ref {
          name      = "csi"
          namespace = "$NS"
        }
      }
    }
  }
}
