# Push the image to your registry, name it below, and then:
#   kubectl create secret generic hooke \
#     --from-literal=DATABASE_URL='postgres://…' --from-literal=HOOKE_ADMIN_KEY="$(openssl rand -hex 24)"
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hooke
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: hooke}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hooke}
    spec:
      automountServiceAccountToken: false
      # The Service below would otherwise fill the environment with HOOKE_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 50
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: hooke}
      containers:
        - name: hooke
          image: hooke:0.1.0
          envFrom:
            - secretRef: {name: hooke}
          env:
            # Any replica takes any callback.
            - {name: HOOKE_PUBLIC_URL, value: "http://hooke:8080"}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          # Does not depend on the database: a restart would drop the results held through an outage.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Lets the Service stop routing here before SIGTERM comes.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: hooke
spec:
  selector: {app.kubernetes.io/name: hooke}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: hooke
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: hooke}
