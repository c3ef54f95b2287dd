"""Small likenesses of Kubernetes' controllers. Each looks at the whole cluster and takes it one step further."""
