# An agent on every node. It samples all of the node's processes, and serves Prometheus metrics and
# pprof profiles to whoever can reach its pod: it has no TLS and no authentication.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: callboard
spec:
  selector:
    matchLabels: {app: callboard}
  template:
    metadata:
      labels: {app: callboard}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9774"
        prometheus.io/path: /metrics
    spec:
      hostPID: true
      nodeSelector: {kubernetes.io/os: linux}
      # Also on tainted nodes, such as the control plane's and those with GPUs.
      tolerations: [{operator: Exists}]
      automountServiceAccountToken: false
      containers:
        - name: callboard
          image: localhost/callboard:0.2.0
          imagePullPolicy: IfNotPresent
          args: [agent, --all, "--listen=:9774"]
          ports:
            - {name: metrics, containerPort: 9774}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "1", memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: logs, mountPath: /var/log, readOnly: true}
      volumes:
        # The agent writes nothing. This is for `record`, when it is run in this pod.
        - {name: data, hostPath: {path: /var/lib/callboard, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        # The kubelet's log links are where the names of pods come from.
        - {name: logs, hostPath: {path: /var/log}}
