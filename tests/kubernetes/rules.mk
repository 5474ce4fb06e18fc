# `make test-kubernetes` boots a node under QEMU, with a real kubelet, containerd and runc, and runs
# the manifest's pod there beside a JVM's. It needs root, buildah, debootstrap, and micromamba,
# mamba or conda.

NODE := $(BUILD)/kubernetes
KUBELET_VERSION ?= 1.34

.PHONY: test-kubernetes
test-kubernetes: $(NODE)/disk.img
	BUILD=$(abspath $(BUILD)) PYTHONPATH=tests/e2e:tests/vm $(PYTHON) -m pytest \
		-c tests/e2e/pytest.ini --rootdir tests/kubernetes tests/kubernetes $(PYTEST_FLAGS)

$(NODE)/kubelet/bin/kubelet:
	@conda=$$(command -v micromamba || command -v mamba || command -v conda) || { \
		echo "make test-kubernetes needs micromamba, mamba or conda on the PATH" >&2; exit 1; }; \
	$$conda create -q -y -p $(abspath $(NODE))/kubelet -c conda-forge --no-deps \
		kubernetes-node=$(KUBELET_VERSION)

$(NODE)/packages.stamp:
	tests/vm/fetch_packages.sh bookworm amd64 $(NODE)/packages \
		apparmor busybox-static containerd containernetworking-plugins runc
	tests/vm/fetch_packages.sh --alone bookworm amd64 $(NODE)/kernel \
		'^linux-image-6\.1\.[0-9].*-cloud-amd64$$'
	touch $@

# It stands in for the image of Debian, so that no registry is needed.
$(NODE)/debian.stamp:
	rm -rf $(NODE)/debian
	debootstrap --variant=minbase bookworm $(NODE)/debian "$$(apt-get indextargets \
		--format '$$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)" >$(NODE)/debian.log
	rm -rf $(NODE)/debian/usr/share/{doc,locale,man} $(NODE)/debian/var/{cache/apt,lib/apt/lists}/*
	touch $@
$(NODE)/debian.stamp: SHELL := bash
$(NODE)/debian.stamp: | $(NODE)/packages.stamp

$(NODE)/images.stamp: tests/kubernetes/make_images.sh packaging/kubernetes/Containerfile $(PROGRAM) \
		$(NODE)/debian.stamp $(BUILD)/vm/java/release $(BUILD)/workloads/classes.stamp
	MAKE='$(MAKE)' $< $(BUILD)
	touch $@

$(NODE)/disk.img: tests/kubernetes/make_disk.sh $(wildcard tests/kubernetes/node/*) tests/vm/init.sh \
		tests/kubernetes/static_pod.py tests/e2e/manifest.py packaging/kubernetes/daemonset.yaml \
		$(NODE)/kubelet/bin/kubelet $(NODE)/images.stamp
	PYTHON=$(PYTHON) $< $(BUILD) $@
