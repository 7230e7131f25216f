package api

import (
	"context"

	"github.com/playshard/playshard/node/devstate"
	pb "github.com/playshard/playshard/proto/playshard/v1"
)

// Dev returns the Dev service as this session's caller may use it.
func (s *Session) Dev() pb.DevServer {
	return s.service.NewDevServer(func(context.Context) *Session { return s })
}

// NewDevServer returns the Dev service for the callers that getSession identifies.
func (s *Service) NewDevServer(getSession func(context.Context) *Session) pb.DevServer {
	return devService{service: s, state: s.cfg.Dev, getSession: getSession}
}

// PermitDev returns nil if the caller has an admin key, and this is a node of a dev cluster.
func (s *Session) PermitDev() *pb.Error {
	err := s.PermitAdmin()
	if err == nil && s.service.cfg.Dev == nil {
		return newPermissionError("only a node that `playshard dev` started lets a caller advance its clock or inject faults")
	}
	return err
}

type devService struct {
	pb.UnimplementedDevServer
	service    *Service
	state      *devstate.State
	getSession func(context.Context) *Session
}

func (d devService) readClock() *pb.DevClock {
	return &pb.DevClock{NowMs: d.service.NowMs(), OffsetMs: d.state.ClockOffset().Milliseconds()}
}

func (d devService) GetClock(ctx context.Context, _ *pb.GetClockRequest) (*pb.DevClock, error) {
	if err := d.getSession(ctx).PermitDev(); err != nil {
		return nil, err
	}
	return d.readClock(), nil
}

func (d devService) AdvanceClock(ctx context.Context, r *pb.AdvanceClockRequest) (*pb.DevClock, error) {
	if err := d.getSession(ctx).PermitDev(); err != nil {
		return nil, err
	}
	if err := d.state.AdvanceClock(ctx, r); err != nil {
		return nil, err
	}
	return d.readClock(), nil
}

func (d devService) AddFault(ctx context.Context, r *pb.AddFaultRequest) (*pb.Fault, error) {
	if err := d.getSession(ctx).PermitDev(); err != nil {
		return nil, err
	}
	return d.state.AddFault(ctx, r)
}

func (d devService) ListFaults(ctx context.Context, _ *pb.ListFaultsRequest) (*pb.ListFaultsResponse, error) {
	if err := d.getSession(ctx).PermitDev(); err != nil {
		return nil, err
	}
	return &pb.ListFaultsResponse{Faults: d.state.ListFaults()}, nil
}

func (d devService) ClearFaults(ctx context.Context, r *pb.ClearFaultsRequest) (*pb.ClearFaultsResponse, error) {
	if err := d.getSession(ctx).PermitDev(); err != nil {
		return nil, err
	}
	count, _, err := d.state.ClearFaults(ctx, r)
	if err != nil {
		return nil, err
	}
	return &pb.ClearFaultsResponse{Cleared: count}, nil
}
