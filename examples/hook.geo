// A round bar bent through three quarters of a turn, in 27-node hexahedra. Lengths are in metres.
// To make hook.msh: gmsh -3 hook.geo

bend = 0.04;  // radius of the centre line
bar = 0.01;   // radius of the bar

// The section, in the plane x = 0: a square core with four curved blocks around it.
Point(9) = {0, bend, 0};
For k In {1:4}
  angle = (2 * k - 1) * Pi / 4;
  Point(k) = {0, bend + 0.55 * bar * Cos(angle), 0.55 * bar * Sin(angle)};
  Point(4 + k) = {0, bend + bar * Cos(angle), bar * Sin(angle)};
EndFor
For k In {1:4}
  Line(k) = {k, k % 4 + 1};
  Line(4 + k) = {k, 4 + k};
  Circle(8 + k) = {4 + k, 9, k % 4 + 5};
EndFor
For k In {1:4}
  Curve Loop(k) = {4 + k, 8 + k, -(k % 4 + 5), -k};
  Plane Surface(k) = {k};
EndFor
Curve Loop(5) = {1:4};
Plane Surface(5) = {5};
Transfinite Curve{1:4, 9:12} = 3;
Transfinite Curve{5:8} = 2;
Transfinite Surface{1:5};
Recombine Surface{1:5};

// Gmsh revolves by less than half a turn at a time. For each block it returns six entities,
// of which the first is the far end.
section[] = {1:5};
For quarter In {1:3}
  made[] = Extrude {{0, 0, 1}, {0, 0, 0}, Pi / 2} { Surface{section[]}; Layers{4}; Recombine; };
  section[] = made[{0:24:6}];
EndFor

Physical Volume("steel") = Volume{:};
Physical Surface("clamp") = {1:5};
Physical Surface("tip") = section[];

Mesh.ElementOrder = 2;
