OPENQASM 3.0;
include "stdgates.inc";
// exp(-i a (XX + YY) / 4), which keeps the number of ones
gate xy(a) p, r {
  sx p; sx r;
  cx p, r;
  rx(a / 2) p; rz(a / 2) r;
  cx p, r;
  inv @ sx p; inv @ sx r;
}
qubit[6] q;
xy(pi / 2) q[0], q[1];
xy(pi / 2) q[2], q[3];
xy(pi / 2) q[4], q[5];
xy(pi / 2) q[1], q[2];
xy(pi / 2) q[3], q[4];
