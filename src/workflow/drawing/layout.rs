//! A layered layout, from top to bottom, in a fixed number of sweeps.
//!
//! Nodes, edge labels and the points at which long edges cross a row are all cells. Each sweep moves the cells
//! of a row as near to their neighbours in the rows before as they can get without overlapping.

const GAP: f64 = 20.0;
const ROW_GAP: f64 = 26.0;
const MARGIN: f64 = 16.0;
const SWEEPS: usize = 7;

#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    /// The centre.
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub row: usize,
}

#[derive(Default)]
pub struct Layout {
    pub cells: Vec<Cell>,
    /// By row, its height.
    pub heights: Vec<f64>,
    rows: Vec<Vec<usize>>,
    above: Vec<Vec<usize>>,
    below: Vec<Vec<usize>>,
}

impl Layout {
    pub fn add(&mut self, row: usize, (width, height): (f64, f64)) -> usize {
        if self.rows.len() <= row {
            self.rows.resize(row + 1, Vec::new());
            self.heights.resize(row + 1, 0.0);
        }
        let index = self.cells.len();
        self.rows[row].push(index);
        self.heights[row] = self.heights[row].max(height);
        self.cells.push(Cell { width, height, row, ..Cell::default() });
        self.above.push(Vec::new());
        self.below.push(Vec::new());
        index
    }

    pub fn link(&mut self, upper: usize, lower: usize) {
        self.below[upper].push(lower);
        self.above[lower].push(upper);
    }

    /// Places every cell, and returns the size of the whole.
    pub fn arrange(&mut self) -> (f64, f64) {
        for sweep in 0..SWEEPS {
            let (downward, rows) = (sweep % 2 == 0, self.rows.len());
            (0..rows).for_each(|row| self.settle(if downward { row } else { rows - 1 - row }, downward));
        }
        let left = self.cells.iter().map(|cell| cell.x - cell.width / 2.0).fold(f64::MAX, f64::min);
        let right = self.cells.iter().map(|cell| cell.x + cell.width / 2.0).fold(f64::MIN, f64::max);
        let mut top = MARGIN;
        for (row, height) in self.rows.iter().zip(&self.heights).skip_while(|(row, _)| row.is_empty()) {
            for &cell in row {
                let cell = &mut self.cells[cell];
                (cell.x, cell.y) = (cell.x - left + MARGIN, top + height / 2.0);
            }
            top += height + ROW_GAP;
        }
        (right - left + 2.0 * MARGIN, top - ROW_GAP + MARGIN)
    }

    fn settle(&mut self, row: usize, downward: bool) {
        let neighbours = if downward { &self.above } else { &self.below };
        let wish = |cell: usize| match neighbours[cell].as_slice() {
            [] => self.cells[cell].x,
            others => others.iter().map(|&other| self.cells[other].x).sum::<f64>() / others.len() as f64,
        };
        let mut wishes: Vec<_> = self.rows[row].iter().map(|&cell| (wish(cell), cell)).collect();
        wishes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let places = spread(wishes.iter().map(|&(x, cell)| (x, self.cells[cell].width + GAP)));
        wishes.iter().zip(places).for_each(|(&(_, cell), x)| self.cells[cell].x = x);
        self.rows[row] = wishes.into_iter().map(|(_, cell)| cell).collect();
    }
}

/// The centres nearest to the wished ones, by least squares, at which things of these widths stay in order
/// and apart. This is isotonic regression by pooling adjacent violators.
fn spread(wishes: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    let (mut packed, mut edge) = (Vec::new(), 0.0);
    // Runs of things that touch: the sum of the shifts that they wish for, and their count.
    let mut runs: Vec<(f64, usize)> = Vec::new();
    let mean = |(sum, count): (f64, usize)| sum / count as f64;
    for (wish, width) in wishes {
        let centre = edge + width / 2.0;
        let mut run = (wish - centre, 1);
        while let Some((sum, count)) = runs.pop_if(|last| mean(*last) > mean(run)) {
            run = (run.0 + sum, run.1 + count);
        }
        runs.push(run);
        packed.push(centre);
        edge += width;
    }
    let shifts = runs.into_iter().flat_map(move |run| std::iter::repeat_n(mean(run), run.1));
    packed.into_iter().zip(shifts).map(|(centre, shift)| centre + shift).collect()
}
