// A round fibre in the unit square, in 25-node quadrilaterals.
// To make fibre.msh: gmsh -2 fibre.geo

radius = 0.3;

// A square core, four blocks from there to the circle, and four from there to the sides.
Point(13) = {0.5, 0.5, 0};
For k In {1:4}
  c = Cos((2 * k - 1) * Pi / 4);
  s = Sin((2 * k - 1) * Pi / 4);
  Point(k) = {0.5 + 0.55 * radius * c, 0.5 + 0.55 * radius * s, 0};
  Point(4 + k) = {0.5 + radius * c, 0.5 + radius * s, 0};
  Point(8 + k) = {c > 0, s > 0, 0};
EndFor
For k In {1:4}
  next = k % 4 + 1;
  Line(k) = {k, next};
  Circle(4 + k) = {4 + k, 13, 4 + next};
  Line(8 + k) = {8 + k, 8 + next};
  Line(12 + k) = {k, 4 + k};
  Line(16 + k) = {4 + k, 8 + k};
EndFor
For k In {1:8}
  next = (k % 4 == 0) ? k - 3 : k + 1;
  Curve Loop(k) = {12 + k, 4 + k, -(12 + next), -k};
  Plane Surface(k) = {k};
EndFor
Curve Loop(9) = {1:4};
Plane Surface(9) = {9};
Transfinite Curve{1:12} = 4;
Transfinite Curve{13:16} = 2;
Transfinite Curve{17:20} = 3;
Transfinite Surface{1:9};
Recombine Surface{1:9};

Physical Surface("fibre") = {1:4, 9};
Physical Surface("resin") = {5:8};
Physical Curve("left") = {10};
Physical Curve("right") = {12};

Mesh.ElementOrder = 4;
