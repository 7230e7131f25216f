package simulator

// AddWork implements game.WorkCounter.
func (b *backend) AddWork(units int64) { b.work += units }
