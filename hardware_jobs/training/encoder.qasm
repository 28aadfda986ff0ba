OPENQASM 3.0;
include "stdgates.inc";

input float[64] x0;
input float[64] x1;
input float[64] x2;

qubit[3] q;
ry(x0) q[0];
ry(x1) q[1];
ry(x2) q[2];
