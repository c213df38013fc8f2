# kubectl apply -k deploy/kubernetes. See docs/deploying.md for the secret that it needs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [terret.yaml]
images:
  - name: terret
    newName: terret # where you pushed the image
    newTag: 0.1.0
configMapGenerator:
  - name: terret-policies
    files: [policies/main.yaml]
generatorOptions:
  # The name stays the same, so a changed policy is reloaded and no pod restarts.
  disableNameSuffixHash: true
