//! The timeline: a lane for each place, shaded where it had room, with what ran there drawn over it.

use itertools::Itertools;
use spotkeeper_core::replay::{Place, Recording, Replay};
use svg::Document;
use svg::node::element::{Path, Rectangle, Text, Title};

const LEFT: f64 = 110.0;
const TOP: f64 = 44.0;
const WIDTH: f64 = 1060.0;
const LANE: f64 = 40.0;
const MOST_TICKS: f64 = 12.0;

/// One kind of mark: its colour, and where it sits in a lane.
struct Band {
    label: &'static str,
    colour: &'static str,
    offset: f64,
    height: f64,
}

const ROOM: Band = Band { label: "capacity", colour: "#d3e3d3", offset: 0.0, height: 32.0 };
const POLICY: Band = Band { label: "spotkeeper", colour: "#0b5cad", offset: 4.0, height: 14.0 };
const OPTIMUM: Band = Band { label: "optimum, with hindsight", colour: "#d9730d", offset: 22.0, height: 6.0 };

pub fn timeline(recording: &Recording, replay: &Replay) -> Document {
    frame(
        recording,
        "Where the instance ran, over each zone's Spot capacity",
        &[POLICY, OPTIMUM],
        |_, place, y| {
            let is_here = |path: &[Place]| path.iter().map(|other| *other == place).collect_vec();
            vec![
                POLICY.draw(y, &is_here(&replay.policy_path)),
                OPTIMUM.draw(y, &is_here(&replay.optimum_path)),
            ]
        },
    )
}

/// A lane is as high as the group's target. Each point of its width shows the mean of its samples.
pub fn members(recording: &Recording, path: &[Vec<u32>], target: u32) -> Document {
    let samples = path.len().div_ceil(WIDTH as usize);
    frame(
        recording,
        "How many members each place held, over each zone's Spot capacity",
        &[POLICY],
        |lane, _, y| {
            let (floor, mut end) = (y + ROOM.height, 0);
            let mut outline = format!("M{LEFT} {floor}");
            for stretch in path.chunks(samples) {
                end += stretch.len();
                let held =
                    stretch.iter().map(|held| f64::from(held[lane])).sum::<f64>() / stretch.len() as f64;
                let top = floor - ROOM.height * (held / f64::from(target)).min(LANE / ROOM.height);
                outline += &format!("V{top:.0}H{:.0}", LEFT + WIDTH * end as f64 / path.len() as f64);
            }
            vec![Path::new().set("d", format!("{outline}V{floor}Z")).set("fill", POLICY.colour)]
        },
    )
}

/// `marks` is given each lane's number, place and top.
fn frame(
    recording: &Recording,
    title: &str,
    legend: &[Band],
    marks: impl Fn(usize, Place, f64) -> Vec<Path>,
) -> Document {
    let places = recording.places().collect_vec();
    let bottom = TOP + LANE * places.len() as f64;
    let mut document = Document::new()
        .set("viewBox", (0.0, 0.0, LEFT + WIDTH + 30.0, bottom + 28.0))
        .set("font-family", "sans-serif")
        .set("font-size", 13)
        .add(Title::new(title))
        .add(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"));

    for (index, band) in [ROOM].iter().chain(legend).enumerate() {
        let x = LEFT + 130.0 * index as f64;
        let swatch = Rectangle::new().set("x", x).set("y", 14).set("width", 18).set("height", 12);
        document =
            document.add(swatch.set("fill", band.colour)).add(label(band.label, x + 24.0, 25.0, "start"));
    }

    for (lane, place) in places.into_iter().enumerate() {
        let y = TOP + LANE * lane as f64;
        let room = (0..recording.samples()).map(|sample| recording.has_room(place, sample)).collect_vec();
        document = document
            .add(label(recording.name_of(place), LEFT - 8.0, y + 21.0, "end"))
            .add(ROOM.draw(y, &room));
        document = marks(lane, place, y).into_iter().fold(document, Document::add);
    }

    let (span, unit) =
        if recording.hours() > 72.0 { (recording.hours() / 24.0, "d") } else { (recording.hours(), "h") };
    for tick in (0..=span as usize).step_by((span / MOST_TICKS).ceil() as usize) {
        let x = LEFT + (WIDTH * tick as f64 / span).round();
        document = document.add(label(&format!("{tick} {unit}"), x, bottom + 12.0, "middle"));
    }
    document
}

impl Band {
    /// One stroke for each stretch of marked samples.
    fn draw(&self, lane_top: f64, marked: &[bool]) -> Path {
        let x = |sample: usize| LEFT + WIDTH * sample as f64 / marked.len() as f64;
        let y = lane_top + self.offset + self.height / 2.0;
        let (mut start, mut strokes) = (0, String::new());
        for stretch in marked.chunk_by(bool::eq) {
            let end = start + stretch.len();
            if stretch[0] {
                strokes += &format!("M{:.1} {y}H{:.1}", x(start), x(end));
            }
            start = end;
        }
        Path::new().set("d", strokes).set("stroke", self.colour).set("stroke-width", self.height)
    }
}

fn label(text: &str, x: f64, y: f64, anchor: &str) -> Text {
    Text::new(text).set("x", x).set("y", y).set("text-anchor", anchor)
}
