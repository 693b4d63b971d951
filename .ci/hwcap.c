// Preloaded into Arm tests, this reports a CPU with the DIT bit and no SHA-256 instructions.
// qemu 7.2 has no such CPU: it emulates the bit without announcing it, and always offers SHA-256.
#include <asm/hwcap.h>
#include <sys/auxv.h>

unsigned long __getauxval(unsigned long type);

unsigned long getauxval(unsigned long type) {
    unsigned long value = __getauxval(type);
    return type == AT_HWCAP ? (value | HWCAP_DIT) & ~HWCAP_SHA2 : value;
}
