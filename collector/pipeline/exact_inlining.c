#include "collector/pipeline/exact_inlining.h"

#include "symbolizer/base/units.h"

#define FLAG "DebugNonSafepoints"

void exact_inlining_keep(struct exact_inlining *inlining, struct image *image,
                         struct hotspot *hotspot, bool may_write, uint64_t now_ns)
{
    if (now_ns < inlining->next_look_ns)
        return;
    /* Another recording may end, and turn it off. */
    inlining->next_look_ns = now_ns + NS_PER_SECOND;
    bool is_default = false, is_on = false;
    uint64_t address = hotspot_flag_address(hotspot, FLAG, &is_default);
    if (!address || !hotspot_flag(hotspot, FLAG, &is_on))
        return;
    if (!is_on && is_default && may_write && image_write_byte(image, address, true) == 0) {
        inlining->address = address;
        is_on = true;
    }
    inlining->state = !is_on       ? INLINING_APPROXIMATE
                      : is_default ? INLINING_EXACT_FOR_NEW_CODE
                                   : INLINING_EXACT;
}

void exact_inlining_end(struct exact_inlining *inlining, struct image *image)
{
    if (inlining->address)
        image_write_byte(image, inlining->address, false);
    inlining->address = 0;
}
