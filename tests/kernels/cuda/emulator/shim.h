/* Makes a .cu file plain C++, when it is included ahead of it. A kernel may use only what is here:
 * anything else of CUDA's fails to compile. */
#ifndef TESTS_KERNELS_CUDA_EMULATOR_SHIM_H
#define TESTS_KERNELS_CUDA_EMULATOR_SHIM_H

#include <cuda_runtime.h>
#include <math.h>
#include <string.h>
#include <type_traits>
#include <utility>

extern "C" {
#include "tests/kernels/cuda/emulator/kernel.h"
}

/* These are CUDA's names. NOLINTBEGIN(bugprone-reserved-identifier) */

#undef __shared__
#define __shared__ static /* blocks run in turn */
#undef __launch_bounds__
#define __launch_bounds__(...)

#define threadIdx (emulated_place.thread)
#define blockIdx (emulated_place.block)
#define blockDim (emulated_place.threads)
#define gridDim (emulated_place.blocks)

inline void __syncwarp(unsigned mask = FULL_WARP, int line = __builtin_LINE()) {
    (void)warp_meet(mask, line, 0, 0);
}

inline void __syncthreads(int line = __builtin_LINE()) {
    block_meet(line);
}

template <typename To, typename From> inline To same_bits(From from) {
    static_assert(sizeof from == sizeof(To), "only 32-bit words are emulated");
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <typename Word>
inline Word __shfl_xor_sync(unsigned mask, Word value, int lanes, int line = __builtin_LINE()) {
    return same_bits<Word>(warp_meet(mask, line, same_bits<uint32_t>(value), (unsigned)lanes));
}

/* CUDA would wrap a lane past the width round. Here it is a fault, by the check of the distance. */
template <typename Word>
inline Word __shfl_sync(unsigned mask, Word value, int lane, int width,
                        int line = __builtin_LINE()) {
    bool valid = lane >= 0 && lane < width && (width & (width - 1)) == 0;
    return __shfl_xor_sync(mask, value, valid ? ((int)threadIdx.x & (width - 1)) ^ lane : -1, line);
}

inline unsigned __ballot_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
    unsigned votes = (vote != 0 ? 1U : 0U) << (threadIdx.x % 32);
    for (int distance = 1; distance < 32; distance *= 2)
        votes |= __shfl_xor_sync(mask, votes, distance, line);
    return votes;
}

inline int __popc(unsigned bits) {
    return __builtin_popcount(bits);
}

template <typename Word> inline Word __ldg(const Word *address) {
    return *address;
}

template <typename Word> inline Word __ldcs(const Word *address) {
    return *address;
}

inline int __ffs(int bits) {
    return __builtin_ffs(bits);
}

inline float __uint_as_float(unsigned bits) {
    return same_bits<float>(bits);
}

inline unsigned __float_as_uint(float value) {
    return same_bits<unsigned>(value);
}

/* NOLINTEND(bugprone-reserved-identifier) */

inline float rsqrtf(float value) {
    return 1 / sqrtf(value);
}

/* Threads take turns, and change only at barriers. */
inline int atomicAdd(int *sum, int term) {
    *sum += term;
    return *sum - term;
}

/* Finding a struct's pointers. A list of initialisers runs through all its nested structs and
 * arrays, so the longest valid list of these marks each pointer in it. */
struct AnyScalar {
    template <typename Scalar, typename = std::enable_if_t<std::is_scalar_v<Scalar>>>
    operator Scalar() const {
        if constexpr (std::is_pointer_v<Scalar>)
            return reinterpret_cast<Scalar>(POINTER_MARK);
        else
            return Scalar{};
    }
};

template <size_t> using AnyScalarAt = AnyScalar;

template <typename Struct, size_t... index>
auto marked(std::index_sequence<index...>) -> decltype(Struct{AnyScalarAt<index>{}...}) {
    return Struct{AnyScalarAt<index>{}...};
}

template <typename Struct> void marked(...); /* the list is too long */

/* Searches for the length in [low, high). */
template <typename Struct, size_t low = 1, size_t high = 512> Struct with_pointers_marked() {
    constexpr size_t middle = (low + high) / 2;
    using List = std::make_index_sequence<middle>;
    if constexpr (middle == low)
        return marked<Struct>(List{});
    else if constexpr (std::is_void_v<decltype(marked<Struct>(List{}))>)
        return with_pointers_marked<Struct, low, middle>();
    else
        return with_pointers_marked<Struct, middle, high>();
}

template <typename Argument> void emulated_register(const char *name, void (*kernel)(Argument)) {
#ifdef __clang_analyzer__
    static const Argument pointers = {}; /* it would walk through every initialiser */
#else
    static const Argument pointers = with_pointers_marked<Argument>();
#endif
    auto call = [](void (*erased)(), const void *bytes) {
        reinterpret_cast<void (*)(Argument)>(erased)(*static_cast<const Argument *>(bytes));
    };
    kernel_register(
        {name, call, reinterpret_cast<void (*)()>(kernel), 0, 0, sizeof(Argument), &pointers});
}

#define REGISTER_KERNEL emulated_register

#endif
