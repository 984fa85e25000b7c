// Uploads a mesh of its own in chunks, applies an operator and solves -div grad u = f on it.
// Usage: poisson HOST:PORT, with any token in SUMFAC_TOKEN.

#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "sumfac/v1/service.grpc.pb.h"

using namespace sumfac::v1;
using Stub = SumfacService::Stub;

void check(const grpc::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.error_message());
}

// Each call needs a context of its own.
struct Context : grpc::ClientContext {
  Context() {
    if (const char* token = std::getenv("SUMFAC_TOKEN"))
      AddMetadata("authorization", std::string("Bearer ") + token);
  }
};

class Session {
 public:
  explicit Session(const std::string& address)
      : stub_(SumfacService::NewStub(
            grpc::CreateChannel(address, grpc::InsecureChannelCredentials()))) {
    Context context;
    OpenSessionResponse opened;
    check(stub_->OpenSession(&context, {}, &opened));
    id_ = opened.session();
  }

  ~Session() {
    try {
      call(&Stub::CloseSession, CloseSessionRequest());
    } catch (const std::runtime_error&) {
      // The session ends with its lease anyway.
    }
  }

  template <class Request, class Response>
  Response call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
                Request request) {
    Context context;
    Response response;
    request.set_session(id_);
    check((*stub_.*method)(&context, request, &response));
    return response;
  }

  // Gives the id of a new resident array. The bytes are little-endian, as this machine's are.
  template <class T>
  std::string upload(const std::vector<T>& values, ElementType type) {
    Context context;
    UploadArrayResponse response;
    auto stream = stub_->UploadArray(&context, &response);
    UploadArrayRequest request;
    request.set_session(id_);
    request.set_length(values.size());
    request.set_type(type);
    const size_t per_chunk = (1 << 20) / sizeof(T);
    for (size_t at = 0; at < values.size(); at += per_chunk) {
      request.set_chunk(&values[at], std::min(per_chunk, values.size() - at) * sizeof(T));
      if (!stream->Write(request)) break;  // Finish says why.
      request.Clear();
    }
    stream->WritesDone();
    check(stream->Finish());
    return response.array().id();
  }

  // Runs one step, and gives its result.
  std::vector<double> compute(ComputeRequest request) {
    Context context;
    auto stream = stub_->Compute(&context);
    request.set_session(id_);
    request.mutable_output()->set_binary(true);
    stream->WriteLast(request, {});
    std::string bytes;
    ComputeResponse response;
    while (stream->Read(&response)) {
      const Piece& piece = response.result();
      if (piece.has_summary() && !piece.summary().converged())
        throw std::runtime_error("the solve did not converge");
      bytes += piece.chunk();
    }
    check(stream->Finish());
    std::vector<double> result(bytes.size() / sizeof(double));
    std::memcpy(result.data(), bytes.data(), bytes.size());
    return result;
  }

 private:
  std::unique_ptr<Stub> stub_;
  std::string id_;
};

bool solve_poisson(Session& session) {
  // The unit square in n by n bilinear cells, each with its corners listed x fastest.
  const uint32_t n = 200, row = n + 1;
  std::vector<double> corners, exact;
  std::vector<uint32_t> dofs, boundary;
  for (uint32_t j = 0; j < row; ++j) {
    for (uint32_t i = 0; i < row; ++i) {
      exact.push_back(std::sin(M_PI * i / n) * std::sin(M_PI * j / n));
      if (i % n == 0 || j % n == 0) boundary.push_back(i + row * j);
      if (i == n || j == n) continue;
      for (uint32_t corner = 0; corner < 4; ++corner) {
        const uint32_t x = i + corner % 2, y = j + corner / 2;
        corners.insert(corners.end(), {double(x) / n, double(y) / n});
        dofs.push_back(x + row * y);
      }
    }
  }

  CreateSetupRequest setup;
  setup.set_degree(1);
  CellMesh& cells = *setup.mutable_cells();
  cells.set_dim(2);
  cells.set_n_dofs(row * row);
  cells.mutable_cell_nodes()->set_array(session.upload(corners, ELEMENT_TYPE_FLOAT64));
  cells.mutable_cell_dofs()->set_array(session.upload(dofs, ELEMENT_TYPE_UINT32));
  setup.mutable_constraints()->mutable_dofs()->set_array(
      session.upload(boundary, ELEMENT_TYPE_UINT32));

  CreateOperatorRequest form;
  form.set_setup(session.call(&Stub::CreateSetup, setup).setup().id());
  form.mutable_helmholtz()->set_diffusion("1");
  const std::string laplacian = session.call(&Stub::CreateOperator, form).operator_().id();

  // For the exact solution, u . A u tends to pi^2 / 2.
  ComputeRequest apply;
  apply.mutable_apply()->set_operator_(laplacian);
  apply.mutable_input()->set_array(session.upload(exact, ELEMENT_TYPE_FLOAT64));
  const std::vector<double> product = session.compute(apply);
  const double energy = std::inner_product(exact.begin(), exact.end(), product.begin(), 0.0);

  CreateSolverRequest solver;
  solver.set_operator_(laplacian);
  ComputeRequest solve;
  SolveStep& step = *solve.mutable_solve();
  step.set_solver(session.call(&Stub::CreateSolver, solver).solver().id());
  step.mutable_load()->mutable_terms()->set_value("2 * pi^2 * sin(pi * x) * sin(pi * y)");
  const std::vector<double> u = session.compute(solve);
  double error = 0;
  for (size_t k = 0; k < exact.size(); ++k) error = std::max(error, std::abs(u.at(k) - exact[k]));

  std::cout << "u . A u is " << energy << ", and the solution's error " << error << "\n";
  return std::abs(energy - M_PI * M_PI / 2) < 1e-3 && error < 1e-4;
}

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: poisson HOST:PORT");
  Session session(argv[1]);
  return solve_poisson(session) ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return EXIT_FAILURE;
}
