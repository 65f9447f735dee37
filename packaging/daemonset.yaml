# A flight recorder on every node. It keeps the node's last 128 MB of samples in memory, and writes
# them to /var/lib/callboard on the node when a process crashes or an fsync takes a second.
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
    spec:
      hostPID: true
      # Also on tainted nodes, such as the control plane's and those with GPUs.
      tolerations: [{operator: Exists}]
      automountServiceAccountToken: false
      containers:
        - name: callboard
          image: localhost/callboard:0.2.0
          imagePullPolicy: IfNotPresent
          args:
            - record
            - --all
            - --sampled
            - --last=128M
            - --trigger=killed=SEGV
            - --trigger=fsync,fdatasync:slower-than=1s
            - --keep=10
            - --compress
          securityContext: {privileged: true, readOnlyRootFilesystem: true}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: logs, mountPath: /var/log, readOnly: true}
      volumes:
        - {name: data, hostPath: {path: /var/lib/callboard, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup}}
        # The kubelet's log links are where the names of pods come from.
        - {name: logs, hostPath: {path: /var/log}}
