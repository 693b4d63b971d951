//! The shapes that the charts are made of.

pub const WIDTH: f64 = 860.0;
/// The style of small print.
pub const GREY: &str = "fill=\"#59636e\" font-size=\"12\"";

pub fn text(x: f64, y: f64, style: &str, text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x=\"{x:.1}\" y=\"{y:.0}\" {style}>{text}</text>\n")
}

pub fn bar(x: f64, y: f64, width: f64, height: f64, colour: &str) -> String {
    format!(
        "<rect x=\"{x:.1}\" y=\"{y:.0}\" width=\"{width:.1}\" height=\"{height}\" fill=\"{colour}\"/>\n"
    )
}

/// Opens a white picture with a heading. The caller closes it.
pub fn start(height: f64, title: &str, subtitle: &str) -> String {
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"Helvetica, Arial, sans-serif\" \
         font-size=\"13\" fill=\"#1f2328\">\n"
    ) + &bar(0.0, 0.0, WIDTH, height, "#ffffff")
        + &text(20.0, 32.0, "font-size=\"17\" font-weight=\"bold\"", title)
        + &text(20.0, 53.0, GREY, subtitle)
}
