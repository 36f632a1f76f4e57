# Example for KEDA: scales the engines of the pool "default" to the slots that it needs.
# Hooke sends a pod work only while it is registered. So each pod must PUT /v1/engines/{its name}
# when it starts, with its own address, and DELETE it before it stops.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: engine
spec:
  scaleTargetRef: {name: engine}
  # Work that waits needs at least one slot, so the first pod is started for it.
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 5
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus:9090
        # Every replica of Hooke reports every pool.
        query: max(hooke_pool_slots_needed{pool="default"})
        # The slots of one pod.
        threshold: "8"
        # While Hooke reports nothing, keep the pods that there are.
        ignoreNullValues: "false"
