# An app with the gate as its sidecar. Replace both images with your own.
apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  selector:
    app: app
  ports:
    - name: http
      port: 80
      targetPort: gate
---
# A StatefulSet stops the old pod before it starts the new one, which needs the
# same store.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: app
spec:
  serviceName: app
  # Each replica would have its own store, and so its own 20 seats. To share one
  # limit, use store etcd or store postgres.
  replicas: 1
  selector:
    matchLabels:
      app: app
  template:
    metadata:
      labels:
        app: app
    spec:
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      containers:
        # Have the app listen on 127.0.0.1:3000 alone, so that no other pod can
        # go around the gate.
        - name: app
          image: registry.example.com/app:1
        - name: gate
          image: registry.example.com/caddy-arcs:1
          env:
            - name: SEATS
              value: "20"
            - name: UPSTREAM
              value: 127.0.0.1:3000
          ports:
            - name: gate
              containerPort: 8080
          # An HTTP probe would meet the gate.
          readinessProbe:
            tcpSocket:
              port: gate
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: store
              mountPath: /data
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 2Gi
