//! Tests of the product as its users get it: the command, and the libraries that it installs.

mod adapters;
mod c_library;
mod call;
mod closures;
mod conformance;
mod drop_in;
mod explain;
mod fortran;
mod install;
mod lazy;
mod link;
mod manual;
mod nested;
mod object;
mod remote;
mod run;
mod stress;
mod support;
mod windows;
