// Copies and fills of fields whose scalars are `T0`s. Each thread has one point.

struct Strided {
    T0* origin;
    i64 strides[3], component_stride;

    INLINE T0* at(Point point, i64 component) const {
        return origin + (point.i * strides[0] + point.j * strides[1] + point.k * strides[2] + component * component_stride);
    }
};

struct Copy {
    Box box;
    Strided to, from;
    i64 components;
};

extern "C" __global__ void copy_box(const __grid_constant__ Copy p) {
    const Point point = point_of(p.box, thread_number());
    if (!p.box.k.has(point.k)) return;
    for (i64 component = 0; component < p.components; ++component) {
        *p.to.at(point, component) = load(p.from.at(point, component));
    }
}

enum Pattern : i64 { PERIODIC, NEAREST, MIRROR, STAGGERED, CONSTANT };

struct Fill {
    // Along `axis` the interior is left out, so that the two sides are adjacent.
    Box box;
    Strided field;
    i64 axis, size;
    Pattern pattern;
    i64 is_signed, components;
    // Each component's constant or sign.
    Scalar<T0> values[32];
};

extern "C" __global__ void fill_halo(const __grid_constant__ Fill p) {
    const Point point = point_of(p.box, thread_number());
    if (!p.box.k.has(point.k)) return;
    const int along = p.axis == 0 ? point.i : p.axis == 1 ? point.j : point.k, size = int(p.size);
    const bool is_low = along < 0;
    const int outwards = is_low ? -1 - along : along;

    int inwards = 0;
    bool is_reversed = false;
    if (p.pattern == PERIODIC) {
        inwards = size - 1 - outwards % size;
    } else if (p.pattern == MIRROR || p.pattern == STAGGERED) {
        const int skipped = p.pattern == STAGGERED, rest = outwards % (size - skipped);
        is_reversed = outwards / (size - skipped) % 2 == 0;
        inwards = is_reversed ? skipped + rest : size - 1 - skipped - rest;
    }
    const i64 stride = p.field.strides[p.axis];
    const i64 to = (is_low ? 0 : size) * stride, from = (i64(is_low ? inwards : size - 1 - inwards) - along) * stride;
    for (int component = 0; component < p.components; ++component) {
        T0* const here = p.field.at(point, component);
        const T0 given = p.values[component].value;
        const T0 value = p.pattern == CONSTANT ? given : load(here + from);
        here[to] = p.is_signed && is_reversed ? Mul(given, value) : value;
    }
}

struct Move {
    i64 to, from;
};

// The moves to one place are adjacent, and the first one's thread makes them all, in order.
struct Moves {
    T0* to;
    const T0* from;
    const Move* list;
    u64 count, adds;
};

extern "C" __global__ void move_points(const __grid_constant__ Moves p) {
    u64 n = thread_number();
    if (n >= p.count || (n > 0 && p.list[n - 1].to == p.list[n].to)) return;
    for (const i64 to = p.list[n].to; n < p.count && p.list[n].to == to; ++n) {
        const T0 value = load(p.from + p.list[n].from);
        p.to[to] = p.adds ? Add(load(p.to + to), value) : value;
    }
}

struct Search {
    Box box;
    Strided mask;
    u32* found;
};

extern "C" __global__ void any_in_box(const __grid_constant__ Search p) {
    const Point point = point_of(p.box, thread_number());
    if (p.box.k.has(point.k) && load(p.mask.at(point, 0))) *p.found = 1;
}
