# shellcheck shell=bash
# Installs what the checks need, and puts it on the PATH.

# jq is Debian's, the version that the smoke image gets.
debian=(buildah gcc iproute2 jq openssl)
conda=(etcd=3.4 grpcurl=1.9 kubernetes-client=1.34 kubernetes-helm=4 kubernetes-server=1.34
    shellcheck=0.11 traefik=3.7)

if [[ $(dpkg-query -Wf '${db:Status-Status}\n' "${debian[@]}" 2>&1 | sort -u) != installed ]]; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${debian[@]}" >/dev/null
fi

tools=${XDG_CACHE_HOME:-$HOME/.cache}/sumfac-ci/deploy
if [[ $(cat "$tools/installed" 2>/dev/null) != "${conda[*]}" ]]; then
    rm -rf "$tools"
    micromamba create -q -y -p "$tools" -c conda-forge "${conda[@]}"
    echo "${conda[*]}" >"$tools/installed"
fi
export PATH=$tools/bin:/usr/sbin:/usr/bin:$PATH
