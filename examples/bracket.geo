// A flat bracket with two bolt holes and a hole for a pin, in 27-node hexahedra. Lengths are in mm.
// To make bracket.msh: gmsh -3 bracket.geo
SetFactory("OpenCASCADE");

// An L with rounded ends and a fillet in its inner corner.
Point(1) = {0, 0, 0};     Point(2) = {15, -15, 0};  Point(3) = {30, 0, 0};
Point(4) = {30, 25, 0};   Point(5) = {50, 45, 0};   Point(6) = {100, 45, 0};
Point(7) = {115, 60, 0};  Point(8) = {100, 75, 0};  Point(9) = {15, 75, 0};
Point(10) = {0, 60, 0};
Point(11) = {15, 0, 0};   Point(12) = {50, 25, 0};  Point(13) = {100, 60, 0};
Point(14) = {15, 60, 0};
Circle(1) = {1, 11, 2};  Circle(2) = {2, 11, 3};  Line(3) = {3, 4};
Circle(4) = {4, 12, 5};  Line(5) = {5, 6};        Circle(6) = {6, 13, 7};
Circle(7) = {7, 13, 8};  Line(8) = {8, 9};        Circle(9) = {9, 14, 10};
Line(10) = {10, 1};
Circle(11) = {15, 0, 0, 6};  Circle(12) = {15, 60, 0, 6};  Circle(13) = {100, 60, 0, 6};
Curve Loop(1) = {1:10};  Curve Loop(2) = {11};  Curve Loop(3) = {12};  Curve Loop(4) = {13};
Plane Surface(1) = {1:4};
Recombine Surface{1};

// The far face and the volume come first, and then a side for each curve.
made[] = Extrude {0, 0, 8} { Surface{1}; Layers{1}; Recombine; };
Physical Volume("aluminium") = made[1];
Physical Surface("lower bolt") = made[12];
Physical Surface("upper bolt") = made[13];
Physical Surface("pin") = made[14];

Mesh.MeshSizeMax = 9;
Mesh.MinimumCirclePoints = 12;
Mesh.RecombinationAlgorithm = 3;
Mesh.ElementOrder = 2;
