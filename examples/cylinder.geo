// The space around a cylinder of radius 1, in 16-node quadrilaterals. Gmsh curves only the edges on
// the boundary, and those of the cylinder cut through the cells beside it: the mesh is tangled.
// To make cylinder.msh: gmsh -2 cylinder.geo

twist = 0.75;  // between the inner and the outer ends of the spokes

Point(9) = {0, 0, 0};
Point(10) = {0.8, 0, 0};
For k In {1:4}
  angle = k * Pi / 2;
  Point(k) = {0.8 + 3 * Cos(angle), 3 * Sin(angle), 0};
  Point(4 + k) = {Cos(angle + twist), Sin(angle + twist), 0};
EndFor
For k In {1:4}
  Circle(k) = {k, 10, k % 4 + 1};
  Circle(4 + k) = {4 + k, 9, k % 4 + 5};
  Line(8 + k) = {4 + k, k};
EndFor
For k In {1:4}
  Curve Loop(k) = {8 + k, k, -(k % 4 + 9), -(4 + k)};
  Plane Surface(k) = {k};
EndFor
Transfinite Curve{1:8} = 4;
Transfinite Curve{9:12} = 6 Using Progression 1.9;
Transfinite Surface{1:4};
Recombine Surface{1:4};

Physical Surface("fluid") = {1:4};
Physical Curve("outside") = {1:4};
Physical Curve("cylinder") = {5:8};

Mesh.ElementOrder = 3;
Mesh.Smoothing = 0;
