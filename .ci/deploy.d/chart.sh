# shellcheck shell=bash disable=SC2154  # The variables are common.sh's.
# The chart: installed in the control plane, with its pods run from the built images.

chart=(deploy/chart --set image.repository=localhost/sumfac)
cpu=(--values deploy/chart/values-cpu.yaml)
everything=(--values .ci/deploy.d/everything.yaml)
side_by_side=(--values .ci/deploy.d/side-by-side.yaml)

# install_chart NAMESPACE OPTION...: kubectl goes first, since it refuses unknown fields.
install_chart() {
    make_namespace "$1"
    helm template sumfac "${chart[@]}" -n "$@" |
        kubectl apply -n "$1" --dry-run=server --validate=strict --warnings-as-errors -f -
    helm install sumfac "${chart[@]}" -n "$@"
    eventually kubectl get pod -n "$1" sumfac-0
}

# pod_has NAMESPACE CONDITION
pod_has() {
    kubectl get pod -n "$1" sumfac-0 -o json | jq -e ".spec | $2" || fail "the pod lacks: $2"
}

chart_lints() {
    helm lint --strict "${chart[@]}"
    helm lint --strict "${chart[@]}" "${cpu[@]}"
    helm lint --strict "${chart[@]}" "${everything[@]}"
}

chart_refuses_bad_values() {
    refused 'set image.repository' helm template deploy/chart
    refused 'no authentication' helm template "${chart[@]}" --set auth.tokens=false
    refused 'needs tls.secret' helm template "${chart[@]}" --set tls.clientCaSecret=ca
    refused 'needs gateway.parentRefs' helm template "${chart[@]}" --set gateway.enabled=true
    refused "'secrte' not allowed" helm template "${chart[@]}" --set tls.secrte=server
    refused /gpu/count helm template "${chart[@]}" --set-json gpu.count=0.5
}

default_values_demand_a_gpu() {
    install_chart gpu
    pod_has gpu '.containers[0].resources.limits["nvidia.com/gpu"] == "1"'
    pod_has gpu 'any(.tolerations[]; .key == "nvidia.com/gpu")'
    pod_has gpu '.containers[0].securityContext.readOnlyRootFilesystem'
    pod_has gpu '.enableServiceLinks == false and all(.containers[0].volumeMounts[]; .subPath | not)'
    touch "$work/hosts"
    refused 'libcuda was not found' .ci/deploy.d/pod.sh gpu sumfac-0 127.0.0.1
}

token_survives_upgrades() {
    local show=(kubectl get secret -n gpu sumfac-tokens -o 'jsonpath={.data}') before
    before=$("${show[@]}")
    helm upgrade sumfac "${chart[@]}" -n gpu --set replicas=3
    [[ $("${show[@]}") == "$before" ]] || fail "an upgrade changed the token"

    kubectl create secret generic sumfac-tokens --from-file "$work/tokens" --from-file "$work/token" \
        --dry-run=client -o yaml | kubectl apply -n gpu -f -
    [[ $("${show[@]}") != "$before" ]] || fail "the rotation changed nothing"
    before=$("${show[@]}")
    helm upgrade sumfac "${chart[@]}" -n gpu
    [[ $("${show[@]}") == "$before" ]] || fail "an upgrade undid a rotation"
}

cpu_values_pass_helm_test() {
    install_chart cpu "${cpu[@]}"
    pod_has cpu 'tostring | contains("nvidia.com/gpu") | not'
    start_pod cpu sumfac-0 127.0.0.1
    refused Unauthenticated deploy/smoke.sh 127.0.0.1:50051
    helm_test cpu 127.0.0.1
    stop_pod sumfac-0
}

everything_on_is_valid() {
    kubectl create -f - <<<'{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass",
        "metadata": {"name": "nvidia"}, "handler": "nvidia"}'
    install_chart everything "${everything[@]}"
    pod_has everything '.runtimeClassName == "nvidia" and .terminationGracePeriodSeconds > 125'
    kubectl get -n everything pvc/cache-sumfac-0 {servicemonitor,pdb,networkpolicy,grpcroute}/sumfac
    kubectl get -n everything backendtrafficpolicies.v1alpha1.gateway.envoyproxy.io/sumfac-0 -o json |
        jq -e '.spec | .timeout.http.requestTimeout == "0s" and .targetRefs[0].name == "sumfac-0"'
}

everything_on_passes_helm_test() {
    install_chart secure "${everything[@]}" "${cpu[@]}" "${side_by_side[@]}"
    local create=(kubectl create secret generic -n secure) name
    "${create[@]}" tokens --from-file "$work/tokens" --from-file "$work/token"
    for name in server client; do
        "${create[@]}" $name --from-file "$work/ca.crt" \
            --from-file "tls.crt=$work/$name.crt" --from-file "tls.key=$work/$name.key"
    done
    start_pod secure sumfac-0 127.0.1.10
    start_pod secure sumfac-1 127.0.1.11
    helm_test secure 127.0.1.11
    grep -F 'replica sumfac-0 at sumfac-0.sumfac-pods.secure' "$work/tested"
    grep -F 'replica sumfac-1 at sumfac-1.sumfac-pods.secure' "$work/tested"
    stop_pod sumfac-0
    stop_pod sumfac-1
}
