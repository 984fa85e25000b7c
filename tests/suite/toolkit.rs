//! Finding NVRTC, and choosing it for the driver and the card.
