#include "kernels/cpu/lanes.h"

/* Each step doubles the table: without the bit, and with its number before the higher ones. */
#define PUSH(list, bit) ((list) << 8 | (bit))
#define BITS_0(list) (list), PUSH(list, 0)
#define BITS_1(list) BITS_0(list), BITS_0(PUSH(list, 1))
#define BITS_2(list) BITS_1(list), BITS_1(PUSH(list, 2))
#define BITS_3(list) BITS_2(list), BITS_2(PUSH(list, 3))
#define BITS_4(list) BITS_3(list), BITS_3(PUSH(list, 4))
#define BITS_5(list) BITS_4(list), BITS_4(PUSH(list, 5))
#define BITS_6(list) BITS_5(list), BITS_5(PUSH(list, 6))

const uint64_t SET_BITS[256] = {BITS_6(UINT64_C(0)), BITS_6(UINT64_C(7))};
