OPENQASM 3.0;
include "stdgates.inc";
input float[64] time;
gate sxdg _gate_q_0 {
  s _gate_q_0;
  h _gate_q_0;
  s _gate_q_0;
}
gate xx_plus_yy(p0, p1) _gate_q_0, _gate_q_1 {
  rz(p1) _gate_q_0;
  sdg _gate_q_1;
  sx _gate_q_1;
  s _gate_q_1;
  s _gate_q_0;
  cx _gate_q_1, _gate_q_0;
  ry((-0.5)*p0) _gate_q_1;
  ry((-0.5)*p0) _gate_q_0;
  cx _gate_q_1, _gate_q_0;
  sdg _gate_q_0;
  sdg _gate_q_1;
  sxdg _gate_q_1;
  s _gate_q_1;
  rz(-p1) _gate_q_0;
}
qubit[5] q;
xx_plus_yy(time, 0) q[0], q[1];
xx_plus_yy(time, 0) q[2], q[3];
xx_plus_yy(2*time, 0) q[1], q[2];
xx_plus_yy(2*time, 0) q[3], q[4];
xx_plus_yy(2*time, 0) q[0], q[1];
xx_plus_yy(2*time, 0) q[2], q[3];
xx_plus_yy(2*time, 0) q[1], q[2];
xx_plus_yy(2*time, 0) q[3], q[4];
xx_plus_yy(time, 0) q[0], q[1];
xx_plus_yy(time, 0) q[2], q[3];
