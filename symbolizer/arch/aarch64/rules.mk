# Text is read and figures are rounded as on x86-64: `char` is signed, and no sum is fused with a
# product.
ifeq ($(CPU),aarch64)
SOURCE_FLAGS += -fsigned-char -ffp-contract=off
# GCC calls libgcc for an atomic operation, and the launcher is linked without it.
$(LAUNCHER): SOURCE_FLAGS += -mno-outline-atomics
endif
