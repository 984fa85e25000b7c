#!/usr/bin/env bash
# pod.sh NAMESPACE POD IP: does a kubelet's part. Becomes the pod's process, with the image,
# command, variables, user and volumes that the API server holds for it, on a read-only root.
# shellcheck disable=SC2016  # The single quotes hold jq's variables.
set -euo pipefail
if [[ $1 != --unshared ]]; then exec unshare --mount "$0" --unshared "$@"; fi
namespace=$2 ip=$4

pod=$(kubectl get pod -n "$namespace" "$3" -o json)
query() { jq -r "$@" <<<"$pod"; }
image=${work:?}/images/$(query '.spec.containers[0].image | ltrimstr("localhost/")')
user=$(query '.spec.securityContext | "\(.runAsUser):\(.runAsGroup)"')
group=$(query .spec.securityContext.fsGroup)
root=$(mktemp -d -p "$work")
mount --bind "$image/root" "$root"

while read -r name path; do
    volume=$(query --arg name "$name" '.spec.volumes[] | select(.name == $name).secret // empty')
    mkdir -p "$root$path"
    mount -t tmpfs -o "gid=$group,mode=2775" none "$root$path"
    [[ -n $volume ]] || continue
    secret=$(kubectl get secret -n "$namespace" "$(jq -r .secretName <<<"$volume")" -o json)
    jq -r '.items[] | "\(.key) \(.path)"' <<<"$volume" | while read -r key file; do
        jq -er --arg key "$key" '.data[$key]' <<<"$secret" | base64 -d >"$root$path/$file"
        chmod "$(printf %o "$(jq .defaultMode <<<"$volume")")" "$root$path/$file"
    done
done < <(query '.spec.containers[0].volumeMounts[] | "\(.name) \(.mountPath)"')

touch "$root/etc/hosts"
mount --bind "$work/hosts" "$root/etc/hosts"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -o remount,bind,ro "$root"

launch=$(query --arg ip "$ip" --slurpfile image "$image/config" \
    --arg chroot "$(command -v chroot)" --arg user "--userspec=$user" --arg root "$root" '
    {"metadata.name": .metadata.name, "status.podIP": $ip} as $fields
    | .spec.containers[0]
    | (.env | map({(.name): (.value // $fields[.valueFrom.fieldRef.fieldPath])}) | add) as $variables
    | $image[0].Env[], ($variables | to_entries[] | "\(.key)=\(.value)"), $chroot, $user, $root,
      ((.command // $image[0].Entrypoint) + .args
       | .[] | gsub("\\$\\((?<name>\\w+)\\)"; $variables[.name]))')
mapfile -t words <<<"$launch"
exec env -i "${words[@]}"
