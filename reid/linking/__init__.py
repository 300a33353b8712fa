"""From looks to identities: the gallery, the evidence for a link, and the links that follow."""
