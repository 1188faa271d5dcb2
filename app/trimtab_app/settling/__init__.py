"""With several strategies on, planning on until the next plan would be empty."""
