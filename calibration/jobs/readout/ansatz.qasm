OPENQASM 3.0;
include "stdgates.inc";
qubit[6] q;
barrier q;
