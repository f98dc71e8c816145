//! The real binary, from outside. What needs a browser or Slurm is in end2end/.

mod harness;
mod routes;
mod terminals;
