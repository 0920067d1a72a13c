//! Pictures of two-dimensional fields, with axes and a colour bar. The font is built in.

use std::fs::File;
use std::io::BufWriter;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use colorous::Gradient;
use plotters::coord::Shift;
use plotters::prelude::*;
use stencil::{Axes, FieldRef, Real};

const FONT: &str = "sans-serif";
const TITLE_HEIGHT: u32 = 44;
const X_LABEL_HEIGHT: u32 = 56;
const Y_LABEL_WIDTH: u32 = 76;
const BAR_WIDTH: u32 = 150;

/// A picture of a field, whose first axis runs to the right and whose second runs up.
pub struct Heatmap<'a> {
    pub title: &'a str,
    /// The label of the first axis, and its outer edges.
    pub x: (&'a str, Range<f64>),
    pub y: (&'a str, Range<f64>),
    /// The label of the colour bar.
    pub quantity: &'a str,
    pub colours: Colours,
    /// In pixels, without the labels.
    pub size: (u32, u32),
}

#[derive(Clone, Copy)]
pub enum Colours {
    /// From the least value to the greatest.
    Sequential,
    /// From blue at the least value to white at the greatest.
    Cold,
    /// Blue below zero and red above.
    Diverging,
}

impl Heatmap<'_> {
    /// Writes a PNG file.
    pub fn save<T: Real + Into<f64>, A: Axes<Shape = [usize; 2], Position = [isize; 2]>>(
        &self,
        field: &FieldRef<T, A>,
        path: &Path,
    ) -> Result<()> {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| anyhow!("the built-in font is damaged"))?;
        let scale = Scale::new(self.colours, field.iter().map(Into::into));
        let [columns, rows] = field.shape().map(|len| len as f64);
        let colour_at = |x: f64, y: f64| {
            scale.colour(field[[(x * columns) as isize, (y * rows) as isize]].into())
        };

        let width = Y_LABEL_WIDTH + self.size.0 + BAR_WIDTH;
        let height = TITLE_HEIGHT + self.size.1 + X_LABEL_HEIGHT;
        let mut pixels = vec![u8::MAX; 3 * (width * height) as usize];
        {
            let page = BitMapBackend::with_buffer(&mut pixels, (width, height)).into_drawing_area();
            page.draw_text(self.title, &(FONT, 22).into(), (Y_LABEL_WIDTH as i32, 12))?;
            let (map, bar) = page.split_horizontally(width - BAR_WIDTH);
            self.draw_map(&map, colour_at)?;
            self.draw_bar(&bar, &scale)?;
        }
        write_png(path, &pixels, width, height)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn draw_map(&self, area: &Area, colour_at: impl Fn(f64, f64) -> RGBColor) -> Result<()> {
        let mut chart = ChartBuilder::on(area)
            .margin_top(TITLE_HEIGHT)
            .x_label_area_size(X_LABEL_HEIGHT)
            .margin_left(10)
            .y_label_area_size(Y_LABEL_WIDTH - 10)
            .build_cartesian_2d(self.x.1.clone(), self.y.1.clone())?;
        paint(&chart.plotting_area().strip_coord_spec(), colour_at)?;
        let (x_tick, y_tick) = (|x: &f64| tick(*x, &self.x.1), |y: &f64| tick(*y, &self.y.1));
        let mut axes = chart.configure_mesh();
        axes.disable_mesh().label_style((FONT, 16)).x_labels(9).y_labels(7);
        axes.x_label_formatter(&x_tick).y_label_formatter(&y_tick);
        Ok(axes.x_desc(self.x.0).y_desc(self.y.0).draw()?)
    }

    fn draw_bar(&self, area: &Area, scale: &Scale) -> Result<()> {
        let Range { start, end } = scale.range;
        let mut chart = ChartBuilder::on(area)
            .margin_top(TITLE_HEIGHT)
            .margin_bottom(X_LABEL_HEIGHT)
            .margin_left(24)
            .margin_right(10)
            .right_y_label_area_size(BAR_WIDTH - 56)
            .build_cartesian_2d(0.0..1.0, start..end)?;
        let colour_at = |_, y| scale.colour(start + y * (end - start));
        paint(&chart.plotting_area().strip_coord_spec(), colour_at)?;
        let y_tick = |y: &f64| tick(*y, &scale.range);
        let mut axes = chart.configure_mesh();
        axes.disable_mesh().label_style((FONT, 16)).y_labels(7).y_label_formatter(&y_tick);
        Ok(axes.y_desc(self.quantity).draw()?)
    }
}

type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;

struct Scale {
    range: Range<f64>,
    gradient: Gradient,
    is_reversed: bool,
}

impl Scale {
    fn new(colours: Colours, values: impl Iterator<Item = f64>) -> Self {
        let bounds = values.filter(|value| value.is_finite()).map(|value| (value, value));
        let (least, greatest) =
            bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
        let limit = greatest.max(-least);
        let (mut range, gradient, is_reversed) = match colours {
            Colours::Sequential => (least..greatest, colorous::VIRIDIS, false),
            Colours::Cold => (least..greatest, colorous::BLUES, true),
            Colours::Diverging => (-limit..limit, colorous::RED_BLUE, true),
        };
        if range.is_empty() {
            range = range.start - 1.0..range.end + 1.0;
        }
        Self { range, gradient, is_reversed }
    }

    /// Magenta for what is not finite.
    fn colour(&self, value: f64) -> RGBColor {
        if !value.is_finite() {
            return MAGENTA;
        }
        let share = (value - self.range.start) / (self.range.end - self.range.start);
        let share = if self.is_reversed { 1.0 - share } else { share };
        let colour = self.gradient.eval_continuous(share);
        RGBColor(colour.r, colour.g, colour.b)
    }
}

/// `colour_at` takes the centre of a pixel, from (0, 0) at the lower left to (1, 1).
fn paint(area: &Area, colour_at: impl Fn(f64, f64) -> RGBColor) -> Result<()> {
    let (width, height) = area.dim_in_pixel();
    let share = |pixel: u32, of: u32| (f64::from(pixel) + 0.5) / f64::from(of);
    for row in 0..height {
        for column in 0..width {
            let colour = colour_at(share(column, width), 1.0 - share(row, height));
            area.draw_pixel((column as i32, row as i32), &colour)?;
        }
    }
    Ok(())
}

/// The label of a tick on an axis over `range`, without the rounding error of its position.
fn tick(value: f64, range: &Range<f64>) -> String {
    let text = match value.abs() {
        size if size < 1e-9 * (range.end - range.start) => "0".to_owned(),
        1e-3..1e5 => format!("{}", value as f32),
        _ => format!("{:e}", value as f32),
    };
    format!(" {} ", text.replace('-', "−"))
}

fn write_png(path: &Path, pixels: &[u8], width: u32, height: u32) -> Result<()> {
    let mut encoder = png::Encoder::new(BufWriter::new(File::create(path)?), width, height);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    Ok(writer.finish()?)
}
