//! Where each statement is computed, and the part of each field that this needs.

use expect_test::{Expect, expect};
use stencil_core::analysis::{footprint, samples};
use stencil_core::demand::{Demand, Geometry};
use stencil_core::geometry::{Axes, Block, Interval};
use stencil_core::oir::{Printer, Stencil};

use crate::harness::lower;

/// On a domain of 10 x 10 x `levels` points, with every switch on.
pub fn extents(stencil: &Stencil, levels: i64) -> String {
    let (footprint, printer, lengths) =
        (footprint(stencil), Printer::new(stencil), [10, 10, levels]);
    let domain = Block::from_fn(|axis| Interval::new(0, lengths[axis]));
    let geometry = Geometry { domain, lengths, ..samples(&footprint).remove(0) };
    let demand = Demand::new(&footprint, &geometry);
    let spell = |blocks: &[Block], axes: Axes| {
        let blocks = blocks.iter().map(|block| {
            let axes = axes.iter().filter(|&axis| block[axis] != domain[axis]);
            let ranges = axes.map(|axis| format!("{axis} {}", block[axis]));
            ranges.reduce(|list, range| list + ", " + &range).unwrap_or("the domain".into())
        });
        blocks.reduce(|list, block| list + " and " + &block).unwrap_or("nothing".into())
    };
    let mut text = String::new();
    for statement in stencil.statements() {
        let name = statement.target().map_or("an assertion", |place| printer.name(place.buffer));
        let points = demand.points[statement.origin].blocks();
        text += &format!("{name} is computed on {}\n", spell(&points, statement.space));
    }
    for (id, needed) in demand.boundaries(&footprint, &geometry).iter() {
        let field = &stencil.fields[id];
        if field.axes.iter().any(|axis| !domain[axis].contains(needed[axis])) {
            text += &format!("{} must hold {}\n", field.name, spell(&[*needed], field.axes));
        }
    }
    text
}

#[track_caller]
fn check_extents(body: &str, expected: Expect) {
    expected.assert_eq(&extents(&lower(body), 10));
}

#[test]
fn a_short_column_is_no_special_case() {
    let sections = lower(
        "for K in forward(..1) { out = a; }
         for K in forward(1..-1) { out = out[K - 1]; }
         for K in forward(-1..) { out += b[K - 1]; }",
    );
    expect![[r#"
        out is computed on K 0..1
        out is computed on K 1..9
        out is computed on K 9..10
    "#]]
    .assert_eq(&extents(&sections, 10));
    expect![[r#"
        out is computed on the domain
        out is computed on nothing
        out is computed on the domain
        b must hold K -1..0
    "#]]
    .assert_eq(&extents(&sections, 1));
}

#[test]
fn a_temporary_is_computed_where_it_is_read() {
    check_extents(
        "let flux = u[I + 1] - u; out = flux - flux[I - 1];",
        expect![[r#"
            flux is computed on I -1..10
            out is computed on the domain
            u must hold I -1..11
        "#]],
    );
}

#[test]
fn opposite_offsets_cancel() {
    check_extents(
        "let t = u[I + 1]; out = t[I - 1];",
        expect![[r#"
            t is computed on I -1..9
            out is computed on the domain
        "#]],
    );
}

#[test]
fn a_cross_has_no_corners() {
    check_extents(
        "let t = u * u; out = t[I - 1] + t[J + 1];",
        expect![[r#"
            t is computed on I -1..9, J 0..1 and I -1..10, J 1..10 and J 10..11
            out is computed on the domain
            u must hold I -1..10, J 0..11
        "#]],
    );
}

#[test]
fn each_value_of_a_name_has_its_own_points() {
    check_extents(
        "let mut t = a; x = t[I - 2]; t = b; out = t[K + 1];",
        expect![[r#"
            t is computed on I -2..8
            x is computed on the domain
            t is computed on K 1..11
            out is computed on the domain
            a must hold I -2..8
            b must hold K 1..11
        "#]],
    );
}

#[test]
fn a_parameter_is_stored_only_in_the_domain() {
    check_extents(
        "x = u; out = x[I + 1];",
        expect![[r#"
            x is computed on the domain
            out is computed on the domain
            x must hold I 0..11
        "#]],
    );
}

#[test]
fn a_region_is_cut_before_it_is_shifted() {
    check_extents(
        "if I == 0 { out = u[I + 1]; } else { out = u[I - 1]; }",
        expect![[r#"
            out is computed on I 0..1
            out is computed on I 1..10
        "#]],
    );
}

#[test]
fn a_region_that_nothing_reads_has_no_points() {
    check_extents(
        "let mut t = u; if I == 0 { t = a[J + 5]; } out = t[I + 1];",
        expect![[r#"
            t is computed on I 1..11
            t is computed on nothing
            out is computed on the domain
            u must hold I 1..11
        "#]],
    );
}

#[test]
fn a_branch_on_data_needs_both_sides() {
    check_extents(
        "if a > 0.0 { out = u[I + 1]; } else { out = u[I - 1]; }",
        expect![[r#"
            mask is computed on the domain
            out is computed on the domain
            out is computed on the domain
            u must hold I -1..11
        "#]],
    );
}

#[test]
fn a_later_statement_of_a_sweep_feeds_an_earlier_one() {
    check_extents(
        "let mut t = a;
         for K in forward(1..) { out = t[[I + 1, K - 1]]; t = b; }",
        expect![[r#"
            t is computed on I 1..11, K 0..1
            out is computed on K 1..10
            t is computed on I 1..11, K 1..9
            a must hold I 1..11, K 0..1
            b must hold I 1..11, K 1..9
        "#]],
    );
}
