// The movers and steer workloads of workloads.py, as one would write them by hand over columns.
#include <math.h>
#include <stddef.h>
#include <stdint.h>

// Kept out of line, so that the compiler cannot merge one tick with the next.
__attribute__((noinline)) static void move(size_t count, float *restrict x, float *restrict y,
                                           const float *restrict vx, const float *restrict vy)
{
    for (size_t i = 0; i < count; i++) {
        x[i] += vx[i];
        y[i] += vy[i];
    }
}

void run_movers(size_t ticks, size_t count, void *const *columns)
{
    for (size_t tick = 0; tick < ticks; tick++) {
        move(count, columns[0], columns[1], columns[2], columns[3]);
    }
}

__attribute__((noinline)) static void steer(size_t count, float *restrict x, float *restrict y,
                                            float *restrict vx, float *restrict vy,
                                            float *restrict fuel, uint32_t *restrict noise,
                                            float goal_x, float goal_y)
{
    const float pull = 0.5f, drag = 0.125f, dt = 0.015625f, top_speed = 20.0f;
    for (size_t i = 0; i < count; i++) {
        noise[i] = noise[i] * 1664525u + 1013904223u;
        float swerve = (float)(int32_t)noise[i] * 0x1p-31f + 0.25f;
        float ahead_x = goal_x - x[i], ahead_y = goal_y - y[i];
        float u = vx[i] + (ahead_x * pull + -ahead_y * swerve - vx[i] * drag) * dt;
        float v = vy[i] + (ahead_y * pull + ahead_x * swerve - vy[i] * drag) * dt;
        float speed = sqrtf(u * u + v * v);
        float ratio = top_speed / speed;
        float scale = speed > top_speed ? ratio : 1.0f;
        vx[i] = u * scale;
        vy[i] = v * scale;
        x[i] += vx[i] * dt;
        y[i] += vy[i] * dt;
        float left = fuel[i] - speed * dt;
        fuel[i] = left < 0.0f ? 100.0f : left;
    }
}

void run_steer(size_t ticks, size_t count, void *const *columns, float goal_x, float goal_y)
{
    for (size_t tick = 0; tick < ticks; tick++) {
        steer(count, columns[0], columns[1], columns[2], columns[3], columns[4], columns[5], goal_x,
              goal_y);
    }
}
