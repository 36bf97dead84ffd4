// The sim-tick world in C, hashed as Laige does it: one FNV-1a over all state, a byte at a time.
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    ENTITIES = 10000,
    MOVERS = 2000,
    SYSTEMS = 2
};

#define SEED 0x1F055EEDu
#define GOLDEN 0x9E3779B97F4A7C15u

typedef union real {
    int32_t fixed;
    float floating;
} real;

// Rows are kept in order of slot, which is the order that the hash wants.
static struct {
    bool floating;
    uint64_t tick, hash;
    uint16_t generations[ENTITIES]; ///< 0 for a free slot
    real positions[2 * MOVERS], velocities[2 * MOVERS];
} world;

static inline uint64_t add_byte(uint64_t hash, uint8_t byte)
{
    return (hash ^ byte) * 0x100000001B3u;
}

// Unrolled, so that the compiler merges the multiplications for a small number's leading zeros.
static inline uint64_t add_word(uint64_t hash, uint64_t word)
{
#pragma GCC unroll 8
    for (int shift = 56; shift >= 0; shift -= 8) {
        hash = add_byte(hash, (uint8_t)(word >> shift));
    }
    return hash;
}

static inline uint64_t add_vector(uint64_t hash, const real *vector)
{
    for (size_t i = 0; i < 2 * sizeof *vector; i++) {
        hash = add_byte(hash, ((const uint8_t *)vector)[i]);
    }
    return hash;
}

static uint64_t mix(uint64_t z)
{
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9u;
    z = (z ^ z >> 27) * 0x94D049BB133111EBu;
    return z ^ z >> 31;
}

static uint64_t state_hash(void)
{
    uint64_t hash = add_word(add_word(0xCBF29CE484222325u, world.tick), ENTITIES);
    for (uint16_t slot = 0; slot < ENTITIES; slot++) {
        if (world.generations[slot] != 0) {
            hash = add_word(add_word(hash, slot), world.generations[slot]);
        }
    }
    hash = add_word(add_word(add_word(add_word(hash, 2), 1), 2), MOVERS);
    for (size_t row = 0; row < MOVERS; row++) {
        hash = add_vector(add_vector(hash, &world.positions[2 * row]), &world.velocities[2 * row]);
    }
    for (uint64_t system = 1; system <= SYSTEMS; system++) {
        uint64_t seed = SEED + system * GOLDEN;
        hash = add_word(add_word(add_word(hash, system), 1), seed);
        hash = add_word(add_word(hash, mix(seed + GOLDEN)), mix(seed + 2 * GOLDEN));
    }
    return hash;
}

static real from_int(int value)
{
    return world.floating ? (real){.floating = (float)value} : (real){.fixed = value * 65536};
}

void simtick_start(bool floating)
{
    world.floating = floating;
    world.tick = 0;
    for (int slot = 0; slot < ENTITIES; slot++) {
        world.generations[slot] = 1;
    }
    for (int i = 0; i < MOVERS; i++) {
        int row = MOVERS - 1 - i;
        world.positions[2 * row] = from_int(i / 50 - 25);
        world.positions[2 * row + 1] = from_int(i % 50);
        world.velocities[2 * row] = from_int(i % 7 - 3);
        world.velocities[2 * row + 1] = from_int(i % 11 - 5);
    }
}

static int32_t add_fixed(int32_t a, int32_t b)
{
    int32_t sum = (int32_t)((uint32_t)a + (uint32_t)b);
    return ((a ^ sum) & (b ^ sum)) < 0 ? (a >> 31) ^ INT32_MAX : sum;
}

// Returns the hash after the last tick.
uint64_t simtick_run(int ticks)
{
    for (int tick = 0; tick < ticks; tick++) {
        if (world.floating) {
            for (size_t i = 0; i < 2 * MOVERS; i++) {
                world.positions[i].floating += world.velocities[i].floating;
            }
        } else {
            for (size_t i = 0; i < 2 * MOVERS; i++) {
                world.positions[i].fixed =
                    add_fixed(world.positions[i].fixed, world.velocities[i].fixed);
            }
        }
        world.tick++;
        // The volatile store keeps the compiler from skipping all hashes but the last.
        *(volatile uint64_t *)&world.hash = state_hash();
    }
    return world.hash;
}

void simtick_positions(void *positions)
{
    memcpy(positions, world.positions, sizeof world.positions);
}
