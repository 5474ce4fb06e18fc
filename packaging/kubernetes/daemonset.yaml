# Records every node all the time, into its /var/lib/asprof-sys. docs/guide/kubernetes.md is the guide.
apiVersion: v1
kind: Namespace
metadata:
  name: asprof-sys
  labels:
    # The two stricter standards forbid hostPID, hostPath and the capabilities below.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: asprof-sys
  namespace: asprof-sys
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: asprof-sys
  template:
    metadata:
      labels:
        app.kubernetes.io/name: asprof-sys
    spec:
      # Sees the node's processes.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: asprof-sys
          # Put the name here under which you pushed the image of `make image`.
          image: asprof-sys
          imagePullPolicy: IfNotPresent
          args:
            - record
            - --loop=1m
            - --keep=1g
            - --file=$(ASPROF_HOST)-%t.data
          workingDir: /var/lib/asprof-sys
          env:
            # Otherwise recordings and labels would have the pod's name as their host.
            - name: ASPROF_HOST
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            # On a node whose CPUs are all busy, it gets little more than this.
            requests:
              cpu: 100m
              memory: 256Mi
            # The collector's budget is an eighth of the node's memory, and never beyond this.
            limits:
              memory: 1Gi
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            # The runtime's profile forbids reading processes that are not under it, as the node's own.
            appArmorProfile:
              type: Unconfined
            capabilities:
              drop: [ALL]
              add:
                - PERFMON # Samples every CPU.
                - BPF # Copies whole stacks.
                - SYS_PTRACE # Reads other processes' mappings and memory.
                - DAC_READ_SEARCH # Opens those, and their libraries, for other users' processes.
                - CHECKPOINT_RESTORE # Opens libraries that were deleted after they were loaded.
                - SYSLOG # Names kernel frames.
                # Only where kernel.perf_event_paranoid is above 2, as Debian and Ubuntu have it:
                # - SYS_ADMIN
                # Only before Linux 5.11, where BPF's maps are locked memory:
                # - SYS_RESOURCE
          volumeMounts:
            - {name: recordings, mountPath: /var/lib/asprof-sys}
            - {name: containers, mountPath: /var/log/containers, readOnly: true}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        # They outlast the pod.
        - name: recordings
          hostPath: {path: /var/lib/asprof-sys, type: DirectoryOrCreate}
        # The names of its links are those of the pods. The logs that they lead to are not mounted.
        - name: containers
          hostPath: {path: /var/log/containers, type: Directory}
        # The cgroups' whole names, and `record --pod`.
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
