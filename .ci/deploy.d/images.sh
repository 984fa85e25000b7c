# shellcheck shell=bash disable=SC2154  # The variables are common.sh's.
# Builds the real Dockerfile on stand-ins for its base images, made of this machine's programs.

buildah() {
    command buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"
}

# copy_programs ROOT PROGRAM...: with their libraries.
copy_programs() {
    install -Dt "$1/usr/bin" "${@:2}"
    ldd "${@:2}" | awk '/^\t/' | grep -o '/[^ ]*' | sort -u | xargs cp -L --parents -t "$1"
}

# stand_in IMAGE FOLDER [VARIABLE=VALUE]: the common base, with the folder on top.
stand_in() {
    local container
    container=$(buildah from scratch)
    buildah copy -q "$container" "$work/base" /
    buildah copy -q "$container" "$2" /
    buildah config --env PATH=/usr/local/bin:/usr/bin ${3:+--env "$3"} "$container"
    buildah commit -q --rm "$container" "$1"
}

# The libraries are empty: without a GPU the server never loads them.
cuda_stand_in() {
    local release=${1%.*} library
    local folder=$work/cuda-$1/stock/cuda-nvrtc-${release/./-}/usr/local/cuda-$release/lib64
    mkdir -p "$folder"
    for library in "libnvrtc.so.${1%%.*}" "libnvrtc-builtins.so.$release"; do
        gcc -shared -x c /dev/null "-Wl,-soname,$library" -o "$folder/$library"
    done
    stand_in "docker.io/nvidia/cuda:$1-base-ubuntu24.04" "$work/cuda-$1" "CUDA_VERSION=$1"
}

make_stand_ins() {
    mkdir -p "$work"/base/{bin,dev,proc,tmp,etc/ld.so.conf.d} "$work/debian/stock/ca-certificates"
    copy_programs "$work/base" /usr/bin/{bash,cat,cp,env,grep,install,rm}
    ldd "$sumfac" | grep -o '/[^ ]*' | xargs cp -L --parents -t "$work/base"
    install /bin/sh "$work/base/bin"
    install /sbin/ldconfig .ci/deploy.d/stand-ins/* "$work/base/usr/bin"
    echo 'include /etc/ld.so.conf.d/*.conf' >"$work/base/etc/ld.so.conf"

    install -D "$sumfac" "$work/rust/stock/sumfac"
    find Cargo.toml Cargo.lock build src kernels proto -type f >"$work/rust/stock/sources"
    stand_in localhost/rust "$work/rust"
    install -D "$(command -v grpcurl)" "$work/grpcurl/bin/grpcurl"
    stand_in localhost/grpcurl "$work/grpcurl"
    copy_programs "$work/debian/stock/jq" /usr/bin/jq
    stand_in localhost/debian "$work/debian"
    cuda_stand_in 13.0.1
    cuda_stand_in 12.9.1
}

# build NAME OPTION...: leaves the image's files and settings in $work/images/NAME, for pod.sh.
build() {
    buildah build --isolation chroot --pull-never --tag "localhost/$1" \
        --build-arg RUST_IMAGE=localhost/rust --build-arg GRPCURL_IMAGE=localhost/grpcurl \
        --build-arg SMOKE_IMAGE=localhost/debian "${@:2}" .
    mkdir -p "$work/images/$1"
    ln -s "$(buildah mount "$(buildah from --pull-never --name "$1" "localhost/$1")")" \
        "$work/images/$1/root"
    buildah inspect --type image "localhost/$1" | jq .OCIv1.config >"$work/images/$1/config"
    jq -e '.User == "65532:65532"' "$work/images/$1/config"
}

images_build() {
    make_stand_ins
    build sumfac:0.1.0
    build sumfac-smoke:0.1.0 --target smoke
    build sumfac:cuda12 --build-arg CUDA_VERSION=12.9.1
    grep -aq 'libnvrtc\.so\.13' "$work/images/sumfac:0.1.0/root/etc/ld.so.cache"
    grep -aq 'libnvrtc\.so\.12' "$work/images/sumfac:cuda12/root/etc/ld.so.cache"
    grep -q '"LD_LIBRARY_PATH=/usr/local/nvidia/lib64:' "$work/images/sumfac:cuda12/config"
}

image_serves_only_with_authentication() {
    refused 'no authentication' buildah run --isolation chroot sumfac:cuda12 sumfac serve
}
