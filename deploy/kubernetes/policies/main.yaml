# Your policies go here, each listed in kustomization.yaml.
version: 1
