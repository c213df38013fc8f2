apiVersion: apps/v1
kind: Deployment
metadata:
  name: terret
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: terret}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: terret}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8484"}
    spec:
      # Otherwise the Service sets TERRET_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # 5 s for the endpoints to drop the pod, 120 s for open requests, 10 s for the store.
      terminationGracePeriodSeconds: 150
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: terret
          image: terret
          env:
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            # The Service's names. Add that of an Ingress. Probes and Prometheus use the pod's address.
            - name: TERRET_ALLOW_HOST
              value: terret terret.$(NAMESPACE) terret.$(NAMESPACE).svc terret.$(NAMESPACE).svc.cluster.local
          envFrom:
            - secretRef: {name: terret}
          ports:
            - {name: http, containerPort: 8484}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 500m, memory: 300Mi}
            # Room for the 512 MB of open requests past which Terret answers 503.
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policies, mountPath: /etc/terret/policies, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - name: policies
          configMap: {name: terret-policies}
        - name: data
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: terret
spec:
  selector: {app.kubernetes.io/name: terret}
  ports:
    - {name: http, port: 8484, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: terret
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: terret}
