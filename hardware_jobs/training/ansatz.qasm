OPENQASM 3.0;
include "stdgates.inc";

input float[64] w0;
input float[64] w1;
input float[64] w2;

// exp(-i t (XX + YY) / 4), which keeps the number of excitations.
gate exchange(t) a, b {
  rx(pi / 2) a;
  rx(pi / 2) b;
  cx a, b;
  rx(t / 2) a;
  rz(t / 2) b;
  cx a, b;
  rx(-pi / 2) a;
  rx(-pi / 2) b;
}

qubit[3] q;
rz(w0) q[1];
exchange(w1) q[1], q[2];
exchange(w2) q[0], q[1];
