// `exp`, `ln`, `powf` and `powi`, step for step as in stencil-core's `math`, which explains them.

template <class T> struct Math {
    using B = Bits<T>;
    static constexpr bool IS_SINGLE = is_same<T, f32>;
    static constexpr int FRACTION = IS_SINGLE ? 23 : 52;
    static constexpr B BIAS = IS_SINGLE ? 127 : 1023;
    static constexpr T INTEGERS = T(B(1) << FRACTION);
    static constexpr T ROUND_TWO = T(1.5) * INTEGERS + T(2 * BIAS);
    static constexpr T REACH = T(1.5) * T(BIAS);
    static constexpr T THIRD = T(1) / T(3);
    static constexpr T LN_2 = T(0.6931471805599453);
    static constexpr T LOG2_E = T(1.4426950408889634);
    static constexpr T LN_2_LOW = IS_SINGLE ? -1.9046542e-9f : 2.3190468138462996e-17;
    static constexpr T LOG2_E_LOW = IS_SINGLE ? 1.925963e-8f : 2.0355273740931033e-17;
    static constexpr T THIRD_LOW = IS_SINGLE ? -9.934108e-9f : 1.850371707708594e-17;

    static INLINE T fma(T a, T b, T c) { return MulAdd(a, b, c); }
    static INLINE T square(T x) { return fma(x, x, T(1) / INTEGERS / INTEGERS); }
    static INLINE T within(T x, T limit) { return x > limit ? limit : x < -limit ? -limit : x; }

    // Estrin's scheme, constant term first.
    template <int N> static INLINE T polynomial(T x, const T (&terms)[N]) {
        if constexpr (N == 1) {
            return terms[0];
        } else {
            T pairs[(N + 1) / 2];
#pragma unroll
            for (int n = 0; n < N / 2; ++n) pairs[n] = fma(x, terms[2 * n + 1], terms[2 * n]);
            if (N % 2 == 1) pairs[(N - 1) / 2] = terms[N - 1];
            return polynomial(square(x), pairs);
        }
    }

    static INLINE T exp_series(T r) {
        if constexpr (IS_SINGLE) {
            return polynomial(r, {0.49999997f, 0.1666655f, 0.041667167f, 0.008366042f, 0.00138832f});
        } else {
            return polynomial(r, {
                0.5000000000000002, 0.16666666666666605, 0.041666666666602035, 0.008333333333385132,
                0.0013888888924914213, 0.0001984126971977384, 2.4801512027710845e-5,
                2.755741325022461e-6, 2.7623699256793155e-7, 2.5050319567405013e-8});
        }
    }

    static INLINE T exp2_series(T r) {
        if constexpr (IS_SINGLE) {
            return polynomial(r, {0.24022648f, 0.055503603f, 0.009618533f, 0.0013391639f, 0.0001532103f});
        } else {
            return polynomial(r, {
                0.24022650695910103, 0.055504108664820716, 0.009618129107602097, 0.0013333558146710002,
                0.00015403530450349518, 1.525273351507987e-5, 1.3215437389072284e-6,
                1.0178198309446538e-7, 7.073594378267724e-9, 4.434499755958402e-10});
        }
    }

    static INLINE T ln_series(T z) {
        if constexpr (IS_SINGLE) {
            return polynomial(z, {0.66666776f, 0.3997754f, 0.29871836f});
        } else {
            return polynomial(z, {
                0.6666666666666734, 0.399999999994143, 0.2857142874247893, 0.2222219856319451,
                0.18183564874158883, 0.15314035851448077, 0.14796103221830825});
        }
    }

    static INLINE T atanh_series(T z) {
        if constexpr (IS_SINGLE) {
            return polynomial(z, {0.20000076f, 0.14273565f, 0.11709352f});
        } else {
            return polynomial(z, {
                0.20000000000001128, 0.14285714285049533, 0.11111111260003133, 0.09090892180216487,
                0.07693378807606242, 0.06628405808175523, 0.06598190884066357});
        }
    }

    struct Split { T e, m; };

    static INLINE Split split(T x) {
        constexpr B LEAST = B(IS_SINGLE ? 0x3f3504f3 : 0x3fe6a09e667f3bcd);
        constexpr T OFFSET = INTEGERS + T(BIAS);
        const bool subnormal = x < from_bits(B(1) << FRACTION);
        const B carried = to_bits(subnormal ? x * INTEGERS : x) + ((BIAS << FRACTION) - LEAST);
        const T m = from_bits((carried & ((B(1) << FRACTION) - 1)) + LEAST);
        const T e = from_bits((carried >> FRACTION) | to_bits(INTEGERS));
        return {e - (subnormal ? OFFSET + T(FRACTION) : OFFSET), m};
    }

    static INLINE T scale(T rounded, T r, T slope, T series) {
        const B half = to_bits(rounded) >> 1;
        const T first = from_bits(half << FRACTION);
        const T second = from_bits((to_bits(rounded) - half) << FRACTION);
        return fma(series, square(r) * first, fma(r, slope * first, first)) * second;
    }

    static INLINE T exp(T x) {
        x = within(x, REACH * LN_2);
        const T rounded = fma(x, LOG2_E, ROUND_TWO);
        const T n = rounded - ROUND_TWO;
        const T r = fma(n, -LN_2_LOW, fma(n, -LN_2, x));
        return scale(rounded, r, 1, exp_series(r));
    }

    static INLINE T ln(T x) {
        const Split parts = split(x);
        const T f = parts.m - 1, s = f / (2 + f), z = s * s;
        const T value = fma(parts.e, LN_2, fma(s, fma(z, ln_series(z), -f), f));
        const T outside = x == 0 ? -infinity<T>() : not_a_number<T>();
        return x > 0 ? (x == infinity<T>() ? x : value) : outside;
    }

    struct Sum { T high, low; };

    static INLINE Sum atanh_extended(T f, T s) {
        const T z = s * s, cube = s * z;
        const T cube_low = fma(s, fma(s, s, -z), fma(s, z, -cube));
        const T high = fma(cube, THIRD, s);
        const T low = fma(cube_low, THIRD, fma(cube, THIRD, s - high));
        const T remainder = fma(s, -f, fma(s, -2, f));
        const T factor = fma(s, -0.5, 0.5) * fma(z, z, 1 + z);
        return {high, fma(cube, fma(z, atanh_series(z), THIRD_LOW), fma(remainder, factor, low))};
    }

    static INLINE T pow_split(T e, T m, T y) {
        const T k = y * (2 * LOG2_E);
        const T k_low = fma(y, 2 * LOG2_E_LOW, fma(y, 2 * LOG2_E, -k));
        const T s = (m - 1) / (m + 1), z = s * s;
        const Sum atanh = atanh_extended(m - 1, s);
        const bool small = Abs(y) <= 2;
        const T estimate = fma(k, small ? s : atanh.high + atanh.low, y * e);
        const T rounded = within(estimate, REACH) + ROUND_TWO;
        const T whole = fma(y, e, ROUND_TWO - rounded);
        const T plain = fma(k * (s * z), fma(z, atanh_series(z), THIRD), fma(k, s, whole));
        const T extended = fma(k, atanh.high, whole) + fma(k, atanh.low, k_low * atanh.high);
        const T r = Abs(estimate) > REACH ? 0 : small ? plain : extended;
        return scale(rounded, r, LN_2, exp2_series(r));
    }

    static INLINE T powf(T x, T y) {
        y = within(y, T(18446744073709551616.0));
        if (y == 0 || (y != y && x == 1)) return 1;
        if (y == 1) return x;
        if (y == 2) return x * x;
        const bool integer = Trunc(y) == y;
        const bool odd = integer && Trunc(T(0.5) * y) != T(0.5) * y;
        const T size = Abs(x);
        const Split parts = split(size);
        T e = x < 0 && !integer ? not_a_number<T>() : parts.e;
        e = size < infinity<T>() ? e : size;
        e = x == 0 ? -infinity<T>() : e;
        const B sign = odd ? to_bits(x) & B(1) << (8 * sizeof(T) - 1) : 0;
        return from_bits(to_bits(pow_split(e, parts.m, y)) ^ sign);
    }

    struct Product { T value, error; };

    static INLINE Product times(Product a, Product b) {
        const T value = a.value * b.value;
        const T error = fma(a.value, b.error, fma(a.value, b.value, -value));
        return {value, fma(a.error, b.value, error)};
    }

    static INLINE Product step(Product half, Product base, u32 count) {
        if (count <= 1) return base;
        return count & 1 ? times(times(half, half), base) : times(half, half);
    }

    static INLINE T powi(T x, i32 n) {
        const u32 count = n < 0 ? 0u - u32(n) : u32(n);
        if (count >= 32) return T(Math<f64>::powf(x, n));
        if (count == 0) return 1;
        const T inverse = 1 / x;
        const Product base = n < 0 ? Product{inverse, fma(x, -inverse, 1) * inverse} : Product{x, 0};
        if (count == 1) return base.value;
        const Product half = step(step(step(base, base, count >> 3), base, count >> 2), base, count >> 1);
        const Product a = count & 1 ? times(half, half) : half, b = count & 1 ? base : half;
        const T plain = a.value * b.value;
        const T error = fma(a.value, b.error, a.error * b.value);
        return (n < -2 || n > 4) && Abs(error) < Abs(plain) ? fma(a.value, b.value, error) : plain;
    }
};

UNARY(T, Exp, Math<T>::exp(a))
UNARY(T, Ln, Math<T>::ln(a))
BINARY(T, Powf, Math<T>::powf(a, b))
template <class T> INLINE T Powi(T a, i32 b) { return Math<T>::powi(a, b); }

