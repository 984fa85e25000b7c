# shellcheck shell=bash disable=SC2154  # The variables are common.sh's.
# A real control plane with no nodes. Its controllers make the pods, and pod.sh runs them.

export KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/kubecache
declare -A pids

# custom_resource GROUP KIND PLURAL SCOPE: a stand-in definition, which accepts any fields.
custom_resource() {
    kubectl create -f - <<END
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: $3.$1
  annotations: { api-approved.kubernetes.io: unapproved }
spec:
  group: $1
  names: { kind: $2, plural: $3 }
  scope: $4
  versions:
$(for version in v1 v1beta1 v1alpha1; do echo "
    - name: $version
      served: true
      storage: $([[ $version == v1 ]] && echo true || echo false)
      subresources: { status: {} }
      schema: { openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true } }"
    done)
END
}

control_plane_starts() {
    background etcd etcd --data-dir "$work/etcd"
    background apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
        --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
        --service-cluster-ip-range 127.1.0.0/24 --client-ca-file "$work/ca.crt" \
        --tls-cert-file "$work/server.crt" --tls-private-key-file "$work/server.key" \
        --service-account-issuer https://127.0.0.1 --service-account-key-file "$work/server.crt" \
        --service-account-signing-key-file "$work/server.key"
    kubectl config set-cluster ci --server https://127.0.0.1:6443 --certificate-authority "$work/ca.crt"
    kubectl config set-credentials ci --client-certificate "$work/client.crt" --client-key "$work/client.key"
    kubectl config set-context ci --cluster ci --user ci
    kubectl config use-context ci
    eventually kubectl get --raw /readyz
    background controllers kube-controller-manager --kubeconfig "$KUBECONFIG" --secure-port 0 \
        --leader-elect=false --controllers statefulset,serviceaccount

    local gateway=gateway.networking.k8s.io kind
    custom_resource monitoring.coreos.com ServiceMonitor servicemonitors Namespaced
    custom_resource gateway.envoyproxy.io BackendTrafficPolicy backendtrafficpolicies Namespaced
    custom_resource $gateway GatewayClass gatewayclasses Cluster
    custom_resource $gateway BackendTLSPolicy backendtlspolicies Namespaced
    for kind in Gateway GRPCRoute HTTPRoute TLSRoute ReferenceGrant; do
        custom_resource $gateway $kind "${kind,,}s" Namespaced
    done
    kubectl wait --for condition=Established crd --all
}

# Its pods must meet the strictest Pod Security Standard.
make_namespace() {
    kubectl create namespace "$1"
    kubectl label namespace "$1" pod-security.kubernetes.io/enforce=restricted
    eventually kubectl get serviceaccount -n "$1" default
}

# start_pod NAMESPACE POD IP: waits for the pod's own readiness probe, and gives it its DNS name.
start_pod() {
    local pod
    eventually kubectl get pod -n "$1" "$2"
    pod=$(kubectl get pod -n "$1" "$2" -o json)
    echo "$3 $(jq -r '.spec | .hostname + "." + .subdomain' <<<"$pod").$1.svc.cluster.local" >>"$work/hosts"
    background "$1-$2" .ci/deploy.d/pod.sh "$@"
    pids[$2]=$!
    eventually healthy "$3:$(jq '.spec.containers[0].readinessProbe.grpc.port' <<<"$pod")"
    grep -P '^Uid:\t65532\t' "/proc/${pids[$2]}/status"
}

# stop_pod POD: as on deletion, and the exit must be clean.
stop_pod() {
    kill "${pids[$1]}"
    wait "${pids[$1]}"
}

# helm_test NAMESPACE IP, where the IP is the replica that the Service leads to.
helm_test() {
    echo "$2 sumfac.$1.svc.cluster.local" >>"$work/hosts"
    background helm-test helm test -n "$1" sumfac --timeout 60s
    local helm=$!
    eventually kubectl get pod -n "$1" sumfac-test
    .ci/deploy.d/pod.sh "$1" sumfac-test 127.0.0.1 | tee "$work/tested"
    kubectl patch pod -n "$1" sumfac-test --subresource status -p '{"status": {"phase": "Succeeded"}}'
    wait $helm
}
