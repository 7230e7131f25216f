package dashboard

import pb "github.com/playshard/playshard/proto/playshard/v1"

func (s server) getCosts(r request) (any, error) {
	universe, err := r.parseUniverse()
	if err != nil {
		return nil, err
	}
	return r.session.Control().GetCosts(r.Context(), &pb.GetCostsRequest{Universe: universe})
}
