//! The loss and the validation score, epoch by epoch, as an SVG.

use plotters::{coord::Shift, prelude::*};

use super::{Epoch, History};

const FONT: &str = "sans-serif";
const LOSS_COLOR: RGBColor = RGBColor(31, 119, 180);
const VAL_COLOR: RGBColor = RGBColor(214, 95, 14);

type Failure = DrawingAreaErrorKind<std::io::Error>;

pub(super) fn curves(history: &History, metric: &str) -> Result<String, Failure> {
    let points = |value: fn(&Epoch) -> Option<f64>| -> Vec<_> {
        (1..).zip(&history.records).filter_map(|(x, epoch)| Some((x, value(epoch)?))).collect()
    };
    let best = history.best().and_then(|(number, val)| Some((number, val?)));
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (960, 380)).into_drawing_area();
        page.fill(&WHITE)?;
        let (left, right) = page.split_horizontally(if best.is_some() { 480 } else { 960 });
        panel(&left, "Training loss", &points(|epoch| epoch.loss), LOSS_COLOR, None)?;
        if let Some((number, val)) = best {
            let title = format!("Validation {metric}: best {val:.4}, epoch {number}");
            panel(&right, &title, &points(|epoch| epoch.val), VAL_COLOR, best)?;
        }
        page.present()?;
    }
    Ok(svg)
}

fn panel(
    area: &DrawingArea<SVGBackend, Shift>,
    title: &str,
    points: &[(usize, f64)],
    color: RGBColor,
    marked: Option<(usize, f64)>,
) -> Result<(), Failure> {
    let Some(&(last, first_value)) = points.last() else { return Ok(()) };
    let widen = |(low, high): (f64, f64), &(_, y): &(usize, f64)| (low.min(y), high.max(y));
    let (low, high) = points.iter().fold((first_value, first_value), widen);
    let margin = (0.05 * (high - low)).max(1e-3 * high.abs()).max(1e-3);
    // A score is a share, and neither it nor a loss is below 0.
    let top = if marked.is_some() && high <= 1.0 { 1.0 } else { f64::INFINITY };
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT, 20))
        .margin(14)
        .margin_right(24)
        .x_label_area_size(42)
        .y_label_area_size(56)
        .build_cartesian_2d(
            1..last.max(2),
            (low - margin).max(low.min(0.0))..(high + margin).min(top),
        )?;
    chart
        .configure_mesh()
        .x_desc("Epoch")
        .x_label_formatter(&|&epoch| if epoch <= last { epoch.to_string() } else { String::new() })
        .label_style((FONT, 15))
        // With 0 light lines, plotters searches an integer axis for ever.
        .max_light_lines(1)
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .draw()?;
    chart.draw_series(LineSeries::new(points.iter().copied(), color.stroke_width(2)))?;
    let lone = (points.len() == 1).then_some(points[0]);
    chart.draw_series(marked.or(lone).map(|point| Circle::new(point, 4, color.filled())))?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_history_gives_a_drawing() {
        for epochs in [1, 2, 3, 11, 1000] {
            for (first, slope) in [(0.0, 0.0), (2.0, -1e-3), (3e38, 0.0), (1e-30, 1e30)] {
                let mut history = History::default();
                for epoch in 0..epochs {
                    let loss = Some(first + slope * f64::from(epoch));
                    history.push(Epoch { loss, val: Some(0.5), val_loss: None, seconds: 0.0 });
                }
                let svg = curves(&history, "accuracy").unwrap();
                assert!(svg.contains("Validation accuracy: best 0.5000, epoch 1"));
            }
        }
    }
}
