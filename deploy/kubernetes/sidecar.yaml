# One trainer with dsindex as a native sidecar. Needs Kubernetes 1.29, the claims named below, and:
#   kubectl create secret generic dsindex --from-literal=token="$(openssl rand -hex 16)"
apiVersion: v1
kind: Pod
metadata:
  name: train
spec:
  restartPolicy: Never
  # A Service called dsindex would otherwise set DSINDEX_PORT to a URL.
  enableServiceLinks: false
  initContainers:
    - name: client
      image: dsindex:local
      command: [cp, -r, /opt/client/dsindex_client, /client/]
      securityContext: &restricted
        runAsNonRoot: true
        readOnlyRootFilesystem: true
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: client, mountPath: /client}
    - name: dsindex
      image: dsindex:local
      restartPolicy: Always
      env:
        - &token
          name: DSINDEX_TOKEN
          valueFrom:
            secretKeyRef: {name: dsindex, key: token}
      # The trainer starts once this answers. It then waits only for the folders that it asks for.
      startupProbe:
        httpGet: {path: /healthz, port: 8473}
        periodSeconds: 1
        failureThreshold: 60
      livenessProbe:
        httpGet: {path: /healthz, port: 8473}
        timeoutSeconds: 5
      readinessProbe:
        httpGet: {path: /readyz, port: 8473}
        timeoutSeconds: 5
      resources:
        requests: {cpu: 250m, memory: 256Mi}
        limits: {memory: 1Gi}
      securityContext: *restricted
      volumeMounts:
        - {name: data, mountPath: /data, readOnly: true}
        - {name: index, mountPath: /var/lib/dsindex}
  containers:
    - name: trainer
      image: my-trainer
      command: [python, -m, dsindex_client, run, --]
      args: [accelerate, launch, flux_train_network.py, --dataset_config, /data/data.toml]
      env:
        - *token
        - {name: DSINDEX_URL, value: "http://127.0.0.1:8473"}
        - {name: PYTHONPATH, value: /opt/dsindex-client}
      volumeMounts:
        - {name: data, mountPath: /data}
        - {name: client, mountPath: /opt/dsindex-client, readOnly: true}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: datasets}
    # Block storage that outlives the pod and that user 10001 can write; not a share.
    - name: index
      persistentVolumeClaim: {claimName: dsindex-index}
    - name: client
      emptyDir: {}
