// What kernels are written in. A kernel's parameter is a struct of 8-byte words, which the run time
// fills in the order of the members here.

// The positions from `start` up to `end`.
struct alignas(8) Range {
    int start, end;

    INLINE bool is_empty() const { return start >= end; }
    template <class Position> INLINE bool has(Position at) const { return (start <= at) & (at < end); }
    INLINE bool contains(Range other) const { return (start <= other.start) & (other.end <= end); }
    // The position if it is in the range, or else the first one.
    INLINE int confine(i64 at) const { return has(at) ? int(at) : start; }
    INLINE Range widen(int low, int high) const { return {start + low, end + high}; }
    INLINE Range shift(int by) const { return widen(by, by); }
    INLINE Range cut(Range other) const { return {Max(start, other.start), Min(end, other.end)}; }
    INLINE Range hull(Range other) const {
        if (other.is_empty()) return *this;
        return is_empty() ? other : Range{Min(start, other.start), Max(end, other.end)};
    }
};

struct Box {
    Range i, j, k;

    INLINE bool has(int at_i, int at_j, int at_k) const { return i.has(at_i) & j.has(at_j) & k.has(at_k); }
    INLINE bool has_column(int at_i, int at_j) const { return i.has(at_i) & j.has(at_j); }
    INLINE bool is_empty() const { return i.is_empty() | j.is_empty() | k.is_empty(); }
    INLINE bool contains(const Box& other) const { return i.contains(other.i) & j.contains(other.j) & k.contains(other.k); }
    INLINE Box cut(const Box& other) const { return {i.cut(other.i), j.cut(other.j), k.cut(other.k)}; }
};

[[maybe_unused]] constexpr Range ANYWHERE = {-0x7fffffff - 1, 0x7fffffff};

// A box of a stage's points, with a bit for each statement whose checks count there.
struct Piece {
    Box box;
    u64 enabled;
};

// What a region has of a block's box. It spares most blocks the search among the pieces.
struct Part {
    Range levels;
    // Whether the region fills its hull there.
    bool is_solid;
};

// A set of points. Unless `RAGGED`, it is all of its hull.
struct Region {
    Piece hull;
    const Piece* pieces;
    i64 count;

    INLINE const Piece* find(int i, int j, int k) const {
#pragma unroll 1
        for (int n = 0; n < int(count); ++n) {
            if (pieces[n].box.has(i, j, k)) return pieces + n;
        }
        return nullptr;
    }
    INLINE bool has(int i, int j, int k) const {
        return hull.box.has(i, j, k) && (!RAGGED || count <= 1 || find(i, j, k));
    }
    INLINE Part part(Box box) const {
        box = box.cut(hull.box);
        if (!RAGGED || count <= 1) return {box.is_empty() ? Range{} : box.k, true};
        Part part = {};
#pragma unroll 1
        for (int n = 0; n < int(count); ++n) {
            // Pieces are disjoint, so one that holds the box is the only one to meet it.
            const Box common = box.cut(pieces[n].box);
            if (!common.is_empty()) part = {part.levels.hull(common.k), common.contains(box)};
        }
        return part;
    }
    // The point is in the part's box, and on one of its levels.
    INLINE bool has(const Part& part, int i, int j, int k) const {
        return hull.box.has_column(i, j) && (!RAGGED || part.is_solid || find(i, j, k));
    }
    // The point is in the region.
    INLINE bool checks(int statement, int i, int j, int k) const {
        return CAN_FAULT && (RAGGED && count > 1 ? find(i, j, k)->enabled : hull.enabled) >> statement & 1;
    }
};

// A block's first column, and its levels.
struct Tile {
    int i, j;
    Range k;
};

struct Point {
    int i, j, k;
};

// A tile with margins, whose points the block's threads take in turns. In the first turn they take the
// tile itself, where stages share their addresses, and then the rows and the columns around it.
template <int TI, int TJ, int LEFT, int RIGHT, int BELOW, int ABOVE> struct Widened {
    static constexpr u32 THREADS = TI * TJ, COLUMNS = LEFT + TI + RIGHT, POINTS = COLUMNS * (BELOW + TJ + ABOVE);
    static constexpr int TURNS = (POINTS + THREADS - 1) / THREADS;

    static INLINE bool has(int turn) { return (turn + 1) * THREADS <= POINTS || turn * THREADS + threadIdx.x < POINTS; }
    // From the tile's first column.
    static INLINE Point point(int turn) {
        constexpr u32 ACROSS = COLUMNS * (BELOW + ABOVE), SIDES = LEFT + RIGHT > 0 ? LEFT + RIGHT : 1;
        if (turn == 0) return {int(threadIdx.x % TI), int(threadIdx.x / TI), 0};
        const u32 n = (turn - 1) * THREADS + threadIdx.x;
        if (LEFT + RIGHT == 0 || int(n) < int(ACROSS)) {
            const int row = int(n / COLUMNS) - BELOW;
            return {int(n % COLUMNS) - LEFT, row < 0 ? row : row + TJ, 0};
        }
        const int column = int((n - ACROSS) % SIDES) - LEFT;
        return {column < 0 ? column : column + TI, int((n - ACROSS) / SIDES), 0};
    }
};

// The point of a box that has this number, with I fastest. It may lie beyond the last level.
INLINE Point point_of(const Box& box, u64 number) {
    const u32 columns = box.i.end - box.i.start, rows = box.j.end - box.j.start;
    const u64 row = number / columns, level = row / rows;
    return {box.i.start + int(number - row * columns), box.j.start + int(row - level * rows), box.k.start + int(level)};
}

INLINE u64 thread_number() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

// How a launch's points are shared among its blocks.
struct Tiles {
    Box area;
    u32 along_i, along_j;
    i64 levels;

    INLINE Tile own(int tile_i, int tile_j) const {
        const u32 row = blockIdx.x / along_i, layer = row / along_j;
        const int k = area.k.start + int(layer) * int(levels);
        return {
            area.i.start + int(blockIdx.x - row * along_i) * tile_i,
            area.j.start + int(row - layer * along_j) * tile_j,
            {k, k + Min(int(levels), area.k.end - k)},
        };
    }
};

// Scratch memory holds any bytes, so a `bool` is read as one.
template <class T> INLINE T load(const T* from) { return *from; }
INLINE bool load(const bool* from) { return *reinterpret_cast<const u8*>(from) != 0; }

// For memory that the kernel does not write.
template <class T> INLINE T load_constant(const T* from) { return __ldg(from); }
INLINE bool load_constant(const bool* from) { return __ldg(reinterpret_cast<const u8*>(from)) != 0; }

INLINE void prefetch(const void* address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
#endif
}

// Hides how an address was made. The compiler would otherwise work out each neighbour's afresh, with
// several instructions and a register of its own.
template <class T> INLINE T* opaque(T* address) {
#ifdef __CUDA_ARCH__
    asm("" : "+l"(address));
    __builtin_assume(__isGlobal(address));
#endif
    return address;
}

// Global memory, indexed by the axes that it has. The first is contiguous. The others' strides are
// constants too, unless these are 0.
template <class T, i64 ROW = 0, i64 PLANE = 0> struct Array {
    T* origin;
    i64 strides[2];

    // The elements from a point to another row or plane.
    INLINE Index by(int b, int c = 0) const {
        return b * Index(ROW ? ROW : strides[0]) + c * Index(PLANE ? PLANE : strides[1]);
    }
    INLINE T* at() const { return origin; }
    INLINE T* at(int a) const { return origin + a; }
    INLINE T* at(int a, int b, int c = 0) const { return opaque(origin + (a + by(b) + by(0, c))); }
};

template <class T> struct alignas(8) Scalar {
    T value;
};

// Even an empty table has one element.
template <class T> struct Table {
    const T* start;
    u64 length;

    INLINE T element(i64 index) const { return load_constant(start + (u64(index) < length ? index : 0)); }
};

// The levels of a column around a march's front, in registers. The last is the furthest ahead.
template <class T, int N> struct Window {
    T slots[N] = {};

    INLINE T& operator[](int n) { return slots[n]; }
    INLINE void advance() {
#pragma unroll
        for (int n = 0; n + 1 < N; ++n) slots[n] = slots[n + 1];
    }
};

// The first failed check of a call. The values that its message shows follow it, one in each word.
struct Fault {
    u32 site_plus_one;
    Point at;

    template <class... Shown> INLINE void report(u32 site, Point point, Shown... shown) {
        if (has_happened() || atomicCAS(&site_plus_one, 0u, site + 1) != 0) return;
        at = point;
        [[maybe_unused]] u64* word = reinterpret_cast<u64*>(this + 1);
        ((*reinterpret_cast<Shown*>(word++) = shown), ...);
    }
    INLINE bool has_happened() const { return *static_cast<const volatile u32*>(&site_plus_one) != 0; }
    // After a fault a loop's condition means nothing, so it must look up now and then.
    INLINE bool ends_loop(u32 round) const { return CAN_FAULT && round % 64 == 63 && has_happened(); }
};

[[maybe_unused]] constexpr int HALF_WARP = 16;

// All threads of the warp call it together. A block's last warp may lack some lanes.
template <u32 THREADS> INLINE bool in_any_lane(bool holds) {
    constexpr u32 WARP = 2 * HALF_WARP, REST = THREADS % WARP;
    return __any_sync(REST > 0 && threadIdx.x >= THREADS - REST ? (1u << REST) - 1 : ~0u, holds);
}

// What a lane of this thread's half of the warp holds. All threads of the warp call it together.
template <class T> INLINE T from_lane(T value, int lane) {
    if constexpr (sizeof(T) < 4) return T(__shfl_sync(~0u, int(value), lane, HALF_WARP));
    else return __shfl_sync(~0u, value, lane, HALF_WARP);
}

