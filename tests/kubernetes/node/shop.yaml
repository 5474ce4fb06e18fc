# The pod that is profiled: a JVM under another user, with no rights.
apiVersion: v1
kind: Pod
metadata: {name: cart, namespace: shop}
spec:
  containers:
    - name: app
      image: localhost/shop
      imagePullPolicy: Never
      command: [/java/bin/java, -XX:+UseSerialGC, -Xmx32m, -cp, /, Split, "100000"]
      resources:
        limits: {cpu: 300m, memory: 256Mi}
      securityContext:
        runAsUser: 1000
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        seccompProfile: {type: RuntimeDefault}
        capabilities: {drop: [ALL]}
