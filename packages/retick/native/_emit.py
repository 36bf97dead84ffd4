"""Plans as C: the frames that run a row's body over one thread's part of a launch."""

from dataclasses import dataclass

from retick.native._body import RowBody
from retick.native._groups import GroupBody
from retick.native._lanes import LaneBody
from retick.native._routine import Routine, indented, scope
from retick.script._plan import Order, Plan, UseKind

_ROWS_AHEAD = 4
# About how many rows a vector loop runs in the time that one row takes by itself.
_VECTOR_GAIN = 6

PREAMBLE = """\
#include "core/space_group.h"
#include "ops/lanes.h"
#include "ops/launch.h"
#include "ops/ops.h"
#include "ops/total.h"

// Only the loops marked so are vectorised, given -fopenmp-simd -fno-tree-vectorize.
#define RTK_PRAGMA(text) _Pragma(#text)
#define RTK_VECTORISE(clauses) RTK_PRAGMA(omp simd clauses)

// A choice made with masks, which a compiler will not turn back into a branch.
#define RTK_DEFINE_CHOOSE(t, word, bits, value) \\
    RTK_INLINE rtk_##t rtk_choose_##t(rtk_bool condition, rtk_##t a, rtk_##t b) \\
    { \\
        const word mask = 0 - (word)condition; \\
        return value((bits(a) & mask) | (bits(b) & ~mask)); \\
    }
RTK_DEFINE_CHOOSE(bool, rtk_u32, (rtk_u32), (rtk_bool))
RTK_DEFINE_CHOOSE(i32, rtk_u32, (rtk_u32), (rtk_i32))
RTK_DEFINE_CHOOSE(u32, rtk_u32, (rtk_u32), (rtk_u32))
RTK_DEFINE_CHOOSE(fx, rtk_u32, (rtk_u32), (rtk_fx))
RTK_DEFINE_CHOOSE(f32, rtk_u32, rtk_bits_f32, rtk_unpack_f32)
RTK_DEFINE_CHOOSE(i64, rtk_u64, (rtk_u64), (rtk_i64))
RTK_DEFINE_CHOOSE(u64, rtk_u64, (rtk_u64), (rtk_u64))
RTK_DEFINE_CHOOSE(entity, rtk_u64, (rtk_u64), (rtk_entity))
RTK_DEFINE_CHOOSE(f64, rtk_u64, rtk_bits_f64, rtk_unpack_f64)

// A group is one vector: the wider it is, the more of each lane's turns go to others' neighbours.
// With narrower vectors than these, that costs more than its rows would singly.
#if defined(__AVX512F__)
#define RTK_GROUP_WIDTH 16
#elif defined(__AVX2__)
#define RTK_GROUP_WIDTH 8
#else
#define RTK_GROUP_WIDTH 1
#endif

// The row of a site, or RTK_NONE. Shortens `count` to the sites along x whose rows follow that one.
static inline rtk_u32 rtk_sites_along(const rtk_binding *grid, rtk_i32 x, rtk_i32 y, rtk_i32 z,
                                      size_t *count)
{
    rtk_u64 outside;
    const rtk_u32 row = rtk_site(grid, x, y, z, &outside), width = (rtk_u32)grid->shape[0];
    *count = row == RTK_NONE || (rtk_u32)x >= width ? 1 : rtk_min_u64(*count, width - (rtk_u32)x);
    return row;
}

// The first lane from `lane` on that is slow. There must be one below `count`.
RTK_INLINE size_t rtk_next_slow(const rtk_bool *slow_rows, size_t lane, size_t count)
{
    for (rtk_u64 pairs[4]; lane + 8 < count; lane += 8) {
        __builtin_memcpy(pairs, slow_rows + lane, sizeof pairs);
        if (pairs[0] | pairs[1] | pairs[2] | pairs[3]) break;
    }
    while (!slow_rows[lane]) lane++;
    return lane;
}

#define RTK_REQUIRE(condition, instruction, kind, value) \\
    if (__builtin_expect(!(condition), 0)) { \\
        rtk_part_fault(part, (uint32_t)row, instruction, kind, value); \\
        failed = 1; \\
        goto row_end; \\
    }
#define RTK_QUEUE(record, instruction, count) \\
    rtk_u64 *const record = rtk_part_queue(part, (uint32_t)row, instruction, count); \\
    if (__builtin_expect(record == NULL, 0)) { \\
        failed = 1; \\
        goto row_end; \\
    }
"""


@dataclass(frozen=True)
class Source:
    """A C file, and the bytes of scratch that each call of its function needs."""

    text: str
    scratch_size: int


def emit(plan: Plan, name: str) -> Source:
    """Define `name` as the `rtk_code` of a plan that the core has verified."""
    routine = Routine(plan)
    lanes = LaneBody(routine, thrifty=True)
    if lanes.useful:
        loop = _by_blocks(routine, lanes)
    elif (group := GroupBody(routine)).useful:
        loop = _by_groups(routine, group)
    else:
        loop = _by_rows(routine, "part->begin", "part->end")
    lines = [*routine.prologue.values(), *loop, *routine.epilogue]
    head = f"void {name}(const rtk_launch *launch, rtk_part *part)"
    return Source("\n".join([PREAMBLE, head, "{", *indented(lines), "}", ""]), routine.scratch_size)


def _site_of(routine: Routine, row: str, x: str) -> list[str]:
    """Define `x`, `site_y` and `site_z` as the coordinates of `row`, if the plan needs them."""
    if not routine.needs_site:
        return []
    routine.declare("const rtk_u32", "width", "(rtk_u32)launch->shape[0]")
    routine.declare("const rtk_u32", "height", "(rtk_u32)launch->shape[1]")
    return [
        f"const rtk_i32 {x} = (rtk_i32)((rtk_u32){row} % width);",
        f"const rtk_i32 site_y = (rtk_i32)((rtk_u32){row} / width % height);",
        f"const rtk_i32 site_z = (rtk_i32)((rtk_u32){row} / width / height);",
    ]


def _prefetch(routine: Routine) -> list[str]:
    """Listed rows are scattered, and a long body hides the next ones from the processor."""
    uses_space = any(use.kind == UseKind.SPACE for use in routine.plan.uses)
    if routine.plan.order != (Order.PARALLEL if uses_space else Order.RANDOM):
        return []
    columns = routine.own_columns()
    lines = [f"__builtin_prefetch({column} + rows[turn + {_ROWS_AHEAD}]);" for column in columns]
    return scope(f"if (rows && turn + {_ROWS_AHEAD} < end)", lines)


def _by_rows(routine: Routine, begin: str, end: str, skip: str = "") -> list[str]:
    routine.declare("const uint32_t *const", "rows", "part->rows")
    body = [f"if ({skip}) continue;"] if skip else _prefetch(routine)
    body += ["const size_t row = rows ? rows[turn] : turn;"]
    if routine.plan.order == Order.PARALLEL:
        # A list of rows is in no order, so lower ones may be left after a failure.
        routine.declare("size_t", "lowest_failed", "RTK_NONE")
        body.append("if (row > lowest_failed) continue;")
        on_failure = "lowest_failed = row;"
    else:
        on_failure = "break;"
    body += [*_site_of(routine, "row", "site_x"), "int failed = 0;", *RowBody(routine).lines]
    body.append(f"if (failed) {on_failure}")
    return scope(f"for (size_t turn = {begin}, end = {end}; turn < end; turn++)", body)


def _by_groups(routine: Routine, group: GroupBody) -> list[str]:
    """Run rows that are listed in a space's order a group at a time, and the slow ones singly."""
    block = [
        "const size_t last = rtk_min_u64(first + RTK_GROUP_WIDTH, part->end);",
        "rtk_u32 done = 0;",
    ]
    is_whole = "RTK_GROUP_WIDTH > 1 && rows && last - first == RTK_GROUP_WIDTH"
    block += scope(f"if ({is_whole})", group.lines)
    block.append("if (done == (1u << RTK_GROUP_WIDTH) - 1) continue;")
    block += _by_rows(routine, "first", "last", skip="done >> (turn - first) & 1")
    return scope(
        "for (size_t first = part->begin; first < part->end; first += RTK_GROUP_WIDTH)", block
    )


def _lane_row(routine: Routine) -> list[str]:
    site = ["const rtk_i32 site_x = first_x + (rtk_i32)lane;"] if routine.needs_site else []
    return ["const size_t row = first + lane;", *site]


def _vector_pass(routine: Routine, lanes: LaneBody, wanted: str) -> list[str]:
    """Run a block's `wanted` rows, and leave those that are not done in `slow_rows`."""
    by_lane = "for (size_t lane = 0; lane < count; lane++)"
    lines, body, totals = [*lanes.buffers], _lane_row(routine), lanes.totals
    if not lanes.has_slow_rows:
        lines += ["RTK_VECTORISE()", *scope(by_lane, body + lanes.lines)]
    else:
        body += [f"const rtk_bool wanted = {wanted};", "rtk_bool slow = wanted ^ 1;", *lanes.lines]
        body += ["slow_rows[lane] = slow & wanted;", "slow_count += slow & wanted;"]
        if totals:
            lines.append("rtk_bool skipped[RTK_BLOCK_ROWS];")
            body.append("skipped[lane] = slow;")
            totals = ["if (skipped[lane]) continue;", *totals]
        lines += ["slow_count = 0;", "RTK_VECTORISE(reduction(+ : slow_count))"]
        lines += scope(by_lane, body)
    return lines + (scope(by_lane, totals) if totals else [])


def _by_blocks(routine: Routine, lanes: LaneBody) -> list[str]:
    """Run blocks of rows as vectors, and then the rows that turned out slow."""
    block = ["count = end - first;", *_site_of(routine, "first", "first_x")]
    if routine.needs_site:
        block.append("count = rtk_min_u64(count, width - (rtk_u32)first_x);")
    if lanes.has_slow_rows or lanes.buffers:
        block.append("count = rtk_min_u64(count, RTK_BLOCK_ROWS);")
    if lanes.has_slow_rows:
        block.append("rtk_u32 slow_rows[RTK_BLOCK_ROWS], slow_count;")
    thorough = LaneBody(routine, thrifty=False) if lanes.has_saved_work else lanes
    block += {**lanes.sites, **thorough.sites}.values()
    block += _vector_pass(routine, lanes, "1")
    if lanes.has_saved_work:
        again = _vector_pass(routine, thorough, "slow_rows[lane]")
        block += scope(f"if (slow_count * {_VECTOR_GAIN} > count)", again)
    if lanes.has_slow_rows:
        singly = ["lane = rtk_next_slow(slow_rows, lane, count);", *_lane_row(routine)]
        singly += ["int failed = 0;", *RowBody(routine).lines, "if (failed) return;"]
        block += scope("for (size_t lane = 0; slow_count > 0; slow_count--, lane++)", singly)
    loop = "for (size_t first = part->begin, end = part->end, count; first < end; first += count)"
    return scope(loop, block)
