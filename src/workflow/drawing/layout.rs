//! A layered layout, from top to bottom, in a fixed number of sweeps.
//!
//! Nodes, edge labels and the points at which long edges cross a row are all cells. Each sweep moves the cells
//! of a row as near to their neighbours in the rows before as they can get without overlapping.

const GAP: f64 = 20.0;
const ROW_GAP: f64 = 26.0;
const MARGIN: f64 = 16.0;
const SWEEPS: usize = 7;

#[derive(Clone, Copy, Debug, Default)]
pub struct LayoutCell {
    /// The centre.
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub row: usize,
}

#[derive(Default)]
pub struct Layout {
    pub cells: Vec<LayoutCell>,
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
        self.cells.push(LayoutCell { width, height, row, ..LayoutCell::default() });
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
            (0..rows).for_each(|row| self.align_row(if downward { row } else { rows - 1 - row }, downward));
        }
        let left = self.cells.iter().map(|cell| cell.x - cell.width / 2.0).fold(f64::MAX, f64::min);
        let right = self.cells.iter().map(|cell| cell.x + cell.width / 2.0).fold(f64::MIN, f64::max);
        let mut top = MARGIN;
        for (row, height) in self.rows.iter().zip(&self.heights).skip_while(|(row, _)| row.is_empty()) {
            for &cell in row {
                let cell = &mut self.cells[cell];
                cell.x = cell.x - left + MARGIN;
                cell.y = top + height / 2.0;
            }
            top += height + ROW_GAP;
        }
        (right - left + 2.0 * MARGIN, top - ROW_GAP + MARGIN)
    }

    fn align_row(&mut self, row: usize, downward: bool) {
        let neighbours = if downward { &self.above } else { &self.below };
        let target = |cell: usize| match neighbours[cell].as_slice() {
            [] => self.cells[cell].x,
            others => others.iter().map(|&other| self.cells[other].x).sum::<f64>() / others.len() as f64,
        };
        let mut targets: Vec<_> = self.rows[row].iter().map(|&cell| (target(cell), cell)).collect();
        targets.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let centres = spread(targets.iter().map(|&(x, cell)| (x, self.cells[cell].width + GAP)));
        targets.iter().zip(centres).for_each(|(&(_, cell), x)| self.cells[cell].x = x);
        self.rows[row] = targets.into_iter().map(|(_, cell)| cell).collect();
    }
}

/// Takes the target centre and the width of each cell in a row. Gives the centres nearest to the targets, by least
/// squares, that keep the cells in order and apart. This is isotonic regression by pooling adjacent violators.
fn spread(targets: impl Iterator<Item = (f64, f64)>) -> Vec<f64> {
    // The centres if all cells were packed to the left.
    let mut packed = Vec::new();
    let mut edge = 0.0;
    // Runs of cells that touch, each as the sum of its cells' distances to their targets, and their count.
    let mut runs: Vec<(f64, usize)> = Vec::new();
    let mean = |(sum, count): (f64, usize)| sum / count as f64;
    for (target, width) in targets {
        let centre = edge + width / 2.0;
        let (mut sum, mut count) = (target - centre, 1);
        while let Some((last_sum, last_count)) = runs.pop_if(|last| mean(*last) > mean((sum, count))) {
            sum += last_sum;
            count += last_count;
        }
        runs.push((sum, count));
        packed.push(centre);
        edge += width;
    }
    let shifts = runs.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(mean((sum, count)), count));
    packed.into_iter().zip(shifts).map(|(centre, shift)| centre + shift).collect()
}
