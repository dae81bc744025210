// The HTTP server's end of one connection, with TLS on it if the client began with TLS.
#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

namespace baton {

class TlsIdentity;

// One read and one write may be pending at a time. Each callback must keep this object alive.
class ClientSocket {
 public:
  using Done = std::function<void(boost::system::error_code error, size_t size)>;

  explicit ClientSocket(boost::asio::ip::tcp::socket socket);

  // Comes first. With `tls`, waits for the client's first byte, and for any handshake.
  void Open(const TlsIdentity* tls, Done done);

  void Read(boost::asio::mutable_buffer buffer, Done done);
  void WriteSome(boost::asio::const_buffer bytes, Done done);
  // Tells the client that nothing follows, and keeps `owner` for as long as that takes. What is
  // read from then on is good only for discarding.
  void EndWrites(std::shared_ptr<void> owner);
  void Close();

  bool is_open() const { return socket_.is_open(); }
  bool encrypted() const { return stream_ != nullptr; }

 private:
  using TlsStream = boost::asio::ssl::stream<boost::asio::ip::tcp::socket&>;

  boost::asio::ip::tcp::socket socket_;
  std::unique_ptr<TlsStream> stream_;
  uint8_t first_byte_ = 0;
  bool writes_ended_ = false;
};

}  // namespace baton
