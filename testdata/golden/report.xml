<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="rollcall prod, 9f2c41d for main, workspace acme/platform, cluster prod" tests="9" failures="3" errors="1" skipped="1">
    <testcase classname="branch" name="9f2c41d on-branch">
      <system-out>9f2c41d is the tip of main</system-out>
    </testcase>
    <testcase classname="run" name="acme/platform applied">
      <system-out>run-2 applied 9f2c41d, 2m ago</system-out>
    </testcase>
    <testcase classname="release" name="apps/web deployed">
      <system-out>revision 3 of web 1.0.0 is deployed with Terraform&#39;s values&#xA;Values from set_wo are not in state, so they and any other extra values were not verified.</system-out>
    </testcase>
    <testcase classname="release" name="kube-system/metrics-server values-carried-over">
      <failure message="Revision 2 still has values that Terraform no longer sets" type="values-carried-over">Revision 2 still has values that Terraform no longer sets&#xA;+ tolerations: [{&#34;key&#34;:&#34;CriticalAddonsOnly&#34;}]&#xA;+ auth.password: (added; the value is not shown)&#xA;Helm keeps the previous values when an upgrade passes none. Cures, safest first:&#xA;1. Set reset_values = true on helm_release.ms.&#xA;2. Replace the release:&#xA;  terraform apply -replace=helm_release.ms</failure>
    </testcase>
    <testcase classname="manifest" name="kube-system/metrics-server Deployment/kube-system/metrics-server render-differs">
      <failure message="What Terraform asks for would change Deployment/kube-system/metrics-server" type="render-differs">What Terraform asks for would change Deployment/kube-system/metrics-server&#xA;+ spec.template.spec.tolerations: [{&#34;key&#34;:&#34;CriticalAddonsOnly&#34;}]</failure>
    </testcase>
    <testcase classname="live" name="apps/api ConfigMap/apps/api field-changed">
      <failure message="ConfigMap/apps/api differs from revision 7" type="field-changed">ConfigMap/apps/api differs from revision 7&#xA;! data[&#34;app.ini&#34;]:  # by kubectl-edit, 2026-12-24 18:30:00 UTC&#xA;@@ line 1 @@&#xA;    [log]&#xA;-   level = info&#xA;+   level = debug&#xA;    format = json&#xA;- immutable: false&#xA;+ immutable: true&#xA;- data.region: &#34;eu&#34;</failure>
    </testcase>
    <testcase classname="rollout" name="apps/web rolled-out">
      <system-out>revision 3 replaced 2 pods, 2m ago</system-out>
    </testcase>
    <testcase classname="nodes" name="prod/main node-group-converging">
      <error message="Node group main has 5 ready nodes, where AWS wants 6" type="node-group-converging">Node group main has 5 ready nodes, where AWS wants 6&#xA;Not ready: ip-10-0-1-7</error>
    </testcase>
    <testcase classname="rancher" name="skipped">
      <skipped message="no Rancher management cluster was given"></skipped>
    </testcase>
  </testsuite>
</testsuites>
