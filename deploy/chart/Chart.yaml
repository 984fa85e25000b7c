apiVersion: v2
name: sumfac
description: Matrix-free, high-order finite element operators on a GPU, over gRPC
type: application
version: 0.1.0
appVersion: 0.1.0
# For the preStop hook's `sleep` action.
kubeVersion: ">=1.30.0-0"
