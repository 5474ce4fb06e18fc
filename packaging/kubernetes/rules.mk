# `make image` builds the container image of daemonset.yaml.

IMAGE ?= asprof-sys
# Or podman, or buildah.
IMAGE_BUILDER ?= docker

# The context is a folder of its own, since a builder would copy all of $(BUILD).
.PHONY: image
image: $(PROGRAM)
	install -D -t $(BUILD)/image $(PROGRAM)
	$(IMAGE_BUILDER) build -f packaging/kubernetes/Containerfile -t $(IMAGE) \
		$(if $(IMAGE_BASE),--build-arg BASE=$(IMAGE_BASE)) $(BUILD)/image
